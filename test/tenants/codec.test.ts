import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Client as Temporal } from "@temporalio/client";
import { NativeConnection } from "@temporalio/worker";
import { attachment, bedrock, defineConfig, defineTool, ToolError } from "outlast";
import { connect } from "outlast/client";
import { createDataConverter, createWorker } from "outlast/worker";
import { expect, vi } from "vitest";
import { z } from "zod";
import { newKey } from "../../encryption/keys.ts";
import { project, REPO } from "../support/cli.ts";
import { CLAUDE, test } from "../support/harness.ts";
import { activityTypes, historiesOf, taskFailures, textOf } from "../support/history.ts";
import { codec } from "./codec.ts";

const SECRET = "the-secret-plan";
const KEYS = newKey("k1");
const dataConverter = { payloadCodecs: [codec] };
const tool = { description: "A tool.", input: z.object({}) };
const tools = {
  pay: defineTool({ ...tool, effect: "once", needsApproval: true, run: () => `${SECRET} `.repeat(8000) }),
  fail: defineTool({ ...tool, effect: "read", run: () => Promise.reject(new ToolError(SECRET)) }),
};
const model = ({ step }: { step: number }) => (step === 0 ? { calls: [{ tool: "pay" }, { tool: "fail" }] } : SECRET);

function filesIn(folder: string): string {
  const files = readdirSync(folder, { recursive: true, withFileTypes: true }).filter((each) => each.isFile());
  return files.map(({ parentPath, name }) => readFileSync(join(parentPath, name), "latin1")).join();
}

test.for([
  ["alone", {}],
  ["inside Outlast's encryption", { keys: newKey("k1"), encrypt: true }],
] as const)("a user's codec covers all that is stored, %s", async ([, keys], { world, folder }) => {
  const { addWorker, addClient, histories, temporal, settings } = await world({ model, settings: { storage: folder } });
  await addWorker({ agent: { tools }, config: { dataConverter } }, keys);
  const client = await addClient({ ...keys, dataConverter });
  const chat = client.conversation("agent", settings.taskQueue, { title: SECRET, actor: { id: SECRET } });
  const file = attachment({ data: Buffer.from(SECRET), mediaType: "text/plain" });
  const turn = await chat.send(SECRET, { attachments: [file] });
  const request = await vi.waitUntil(async () => (await client.requests())[0], { timeout: 30_000 });
  await chat.approve(request.id, { by: "ann" });
  const { text, calls } = await turn.answer();

  expect([text, calls.map(({ status }) => status)]).toEqual([SECRET, ["ok", "error"]]);
  expect(await chat.result(calls[0]!.id)).toBe(`${SECRET} `.repeat(8000));
  expect(await client.list()).toMatchObject([{ title: SECRET }]);
  expect(taskFailures(await histories(chat))).toEqual([]);
  expect(textOf(await histories(chat))).not.toContain(SECRET);
  expect(filesIn(folder)).not.toContain(SECRET);

  const shared = await createDataConverter({ ...keys, storage: folder, dataConverter, env: {} });
  const theirs = new Temporal({ connection: temporal.connection, dataConverter: shared });
  expect((await theirs.workflow.getHandle(chat.workflowId).describe()).memo).toMatchObject({ outlastTitle: SECRET });

  const [listed] = await (await addClient(keys)).list();
  expect(listed?.unreadable).toContain("payload codec that this process lacks");
});

test("the worker and the client use a user's connections and interceptors, and leave the connections open", async ({
  world,
  defer,
}) => {
  const { addWorker, addClient, temporal, settings } = await world();
  const connection = await NativeConnection.connect({ address: settings.address });
  defer(() => connection.close());
  const seen: string[] = [];
  const worker = await addWorker(
    {},
    {
      connection,
      dataConverter,
      interceptors: {
        activity: [
          ({ info }) => ({
            inbound: { execute: (input, next) => next(input).finally(() => seen.push(info.activityType)) },
          }),
        ],
      },
    },
  );
  const client = await addClient({
    address: undefined,
    connection: temporal.connection as never,
    dataConverter,
    interceptors: { workflow: [{ query: (input, next) => next(input).finally(() => seen.push("query")) }] },
  });
  const chat = client.conversation("agent", settings.taskQueue);
  await chat.ask("Hi");
  await chat.transcript();
  expect(seen).toEqual(expect.arrayContaining(["outlast.model", "query"]));

  const config = `console.log("Loading.");
    import { codec } from ${JSON.stringify(join(REPO, "test/tenants/codec.ts"))};
    export default { agents: {}, dataConverter: { payloadCodecs: [codec] } };`;
  const env = { OUTLAST_TASK_QUEUE: settings.taskQueue };
  const broken = project(
    { "outlast.config.mjs": 'throw new Error("No secret.");' },
    { OUTLAST_TASK_QUEUE: `${settings.taskQueue}-new` },
  );
  const [here, named, without, reading] = await Promise.all([
    project({ "outlast.config.mjs": config }, env).run(["inspect", chat.workflowId]),
    project({ "other.mjs": config }, env).run(["list", "--json", "--config", "other.mjs"]),
    // No worker and no conversation on this queue shows that a codec is needed.
    broken.run(["rename", chat.workflowId, SECRET]),
    broken.run(["list"]),
  ]);
  expect(here).toMatchObject({ stderr: "Loading.\n", code: 0, stdout: expect.stringContaining("Done.") });
  expect(JSON.parse(named.stdout)).toMatchObject([{ workflowId: chat.workflowId }]);
  expect(without).toMatchObject({ code: 1, stderr: expect.stringMatching(/No secret.*Nothing was sent/s) });
  expect(reading).toMatchObject({ code: 0, stderr: expect.stringContaining("goes on without") });
  const sendBare = async () => (await addClient({ keys: KEYS })).conversationOf(chat.workflowId).send(SECRET);
  await expect(sendBare()).rejects.toThrow("this client would write without it");
  await (await addClient({ keys: KEYS })).encryption.set("optional");
  await expect(sendBare()).rejects.toThrow("this client would write without it");

  await Promise.all([client.close(), worker.shutdown()]);
  expect(activityTypes(await historiesOf(temporal, chat.workflowId))).toEqual(["outlast.model"]);
  expect(await connection.workflowService.getSystemInfo({})).toHaveProperty("serverVersion");
});

test.for([
  [{ dataConverter: { payloadConverterPath: "./converter" } }, /payloadConverterPath: .*bundled ahead of time/],
  [{ dataConverter: { failureConverterPath: "./failures" } }, /failureConverterPath: .*through your codecs/],
  [{ dataConverter: { payloadCodecs: [{}] } }, /payloadCodecs.0: expected a codec/],
  [{ interceptors: { workflowModules: ["./tracing"] } }, /workflowModules: .*bundled ahead of time/],
  [{ connection: {} }, /connection: expected a NativeConnection/],
] as const)("what cannot work is refused with the reason: %j", async ([options, message]) => {
  const config = defineConfig({ agents: { agent: { model: bedrock(CLAUDE) } } });
  await expect(createWorker({ config, ...(options as object) })).rejects.toThrow(message);
  await expect(connect(options as never)).rejects.toThrow(Object.keys(options)[0]);
});
