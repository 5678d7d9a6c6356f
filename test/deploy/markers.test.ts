import { createHash } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Readable } from "node:stream";
import { Redis } from "ioredis";
import { agentTool, attachment, defineConfig, defineTool, ToolError } from "outlast";
import { type MockRequest, startDevServer } from "outlast/testing";
import { expect } from "vitest";
import { z } from "zod";
import { RARELY } from "../schedules/support.ts";
import { collect, gate, next, ofType } from "../support/events.ts";
import { test, type World } from "../support/harness.ts";
import { taskFailures } from "../support/history.ts";
import { programOrSkip } from "../support/programs.ts";
import { startValkey } from "../support/valkey.ts";
import { ENCRYPTED, holds } from "./support.ts";

const valkey = await programOrSkip("valkey-server");

/** Where each marker must turn up with encryption off. With it on, none may turn up anywhere. */
const PLACES = {
  message: ["database", "blobs"],
  actor: ["database"],
  title: ["database"],
  instructions: ["database"],
  attachment: ["blobs"],
  argument: ["database", "blobs"],
  result: ["database", "blobs", "redis"],
  large: ["blobs"],
  error: ["database"],
  thrown: ["database"],
  progress: ["database"],
  checkpoint: ["database"],
  decision: ["database"],
  task: ["database"],
  reply: ["database", "redis"],
  schedule: ["database"],
  failure: ["database"],
};
/** Payloads that Temporal writes for itself: a schedule's name and time, a local activity's type and attempt, a patch's id. */
const TEMPORALS_OWN = /\.indexedFields\.Temporal\w+$|^\.markerRecordedEventAttributes\.details\.(patch-)?data\./;
const marker = (name: keyof typeof PLACES) => `marker-of-the-${name}-7f3a`;
const FILE = Buffer.from(marker("attachment"));

/** One conversation and one scheduled run, which between them write every kind of data. */
async function writeEverything(world: World, own: object, { audit, midCall }: { audit?: string; midCall(): void }) {
  const seen = gate();
  const tool = { description: "A tool.", input: z.object({ q: z.string() }), retry: { attempts: 1 } } as const;
  const fail = (error: Error) => defineTool({ ...tool, effect: "read", run: () => Promise.reject(error) });
  const tools = {
    cached: defineTool({
      ...tool,
      effect: "read",
      cache: "1m",
      rateLimit: { calls: 9, per: "1m", scope: "actor" },
      run: () => marker("result"),
    }),
    large: defineTool({
      ...tool,
      effect: "read",
      run: () => `${"x".repeat(100_000)}${marker("large")}${"x".repeat(100_000)}`,
    }),
    refuses: fail(new ToolError(marker("error"))),
    throws: fail(new TypeError(marker("thrown"))),
    helper: agentTool({ model: world.model() }),
    pay: defineTool({
      ...tool,
      effect: "once",
      needsApproval: true,
      background: { after: "1m" },
      async run(_, { progress, checkpoint }) {
        await checkpoint(marker("checkpoint"));
        progress(marker("progress"));
        await seen.opened;
      },
    }),
  };
  world.mock.play(({ step, text, messages }: MockRequest) => {
    if (JSON.stringify(messages).includes(marker("schedule")))
      return { fault: { status: 400, type: "ValidationException", message: marker("failure") } };
    if (step > 0 || !text.includes(marker("message"))) return { stream: Readable.from([marker("reply")]) };
    const inputOf = (name: string) => (name === "helper" ? { task: marker("task") } : { q: marker("argument") });
    return { calls: Object.keys(tools).map((name) => ({ tool: name, input: inputOf(name) })) };
  });
  const config = defineConfig({
    rolloverEvents: 50,
    agents: { agent: { model: world.model(), tools, instructions: marker("instructions") } },
    schedules: { morning: { agent: "agent", cron: RARELY, message: marker("schedule") } },
  });
  const worker = await world.addWorker({ config }, { ...own, audit });
  const client = await world.addClient(own);
  const chat = client.conversation("agent", world.settings.taskQueue, {
    actor: { id: marker("actor") },
    title: marker("title"),
  });

  const turn = await chat.send(marker("message"), {
    attachments: [attachment({ mediaType: "text/plain", data: FILE })],
  });
  const events = collect(turn.events(), (event) => {
    if (event.type !== "call_progress" || event.text !== marker("progress")) return;
    midCall();
    seen.open();
  });
  const { request } = await next(turn, "request_opened");
  await expect.poll(() => client.requests()).toMatchObject([{ input: { q: marker("argument") } }]);
  await chat.approve(request.id, { by: "ann", reason: marker("decision") });
  const { text, calls } = await turn.answer();
  expect([text, ...calls.map(({ status }) => status)]).toEqual([
    marker("reply"),
    "ok",
    "ok",
    "error",
    "error",
    "ok",
    "ok",
  ]);
  expect(
    ofType(await events, "text_delta")
      .map((event) => event.text)
      .join(""),
  ).toBe(marker("reply"));
  expect(await chat.result(calls[1]!.id)).toContain(marker("large"));
  expect(ofType(await chat.transcript(), "call_finished").map(({ error }) => error?.message)).toContain(
    marker("error"),
  );
  await expect
    .poll(() => client.list({ actor: marker("actor") }))
    .toContainEqual(expect.objectContaining({ turns: 1 }));
  const histories = await world.histories(chat);
  expect(histories.length).toBeGreaterThan(1);
  expect(taskFailures(histories)).toEqual([]);

  await client.schedules.sync(config);
  const run = await client.schedules.trigger("morning");
  await expect(run.answer()).rejects.toThrow(marker("failure"));
  await expect.poll(async () => JSON.stringify((await client.schedules.list())[0]?.last)).toMatch(/"failed"/);
  await worker.shutdown();
}

/** The place of every payload in every history of the server, by whether it is encrypted. */
async function payloadsIn({ temporal }: World) {
  const found = { sealed: new Set<string>(), clear: new Set<string>() };
  const visit = (value: any, path: string): void => {
    if (!value || typeof value !== "object" || value instanceof Uint8Array) return;
    if (value.metadata && value.data) {
      const { encoding = "", messageType = "" } = value.metadata;
      if (String(messageType).endsWith("ExternalStorageReference")) return;
      found[String(encoding) === "binary/encrypted" ? "sealed" : "clear"].add(path);
    }
    for (const [key, each] of Object.entries(value)) visit(each, Array.isArray(value) ? path : `${path}.${key}`);
  };
  const { executions } = await temporal.workflowService.listWorkflowExecutions({ namespace: "default" });
  for (const { execution } of executions) {
    visit((await temporal.workflow.getHandle(execution!.workflowId!, execution!.runId!).fetchHistory()).events, "");
  }
  return { sealed: [...found.sealed], clear: [...found.clear] };
}

const filesIn = (folder: string) =>
  readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => join(entry.parentPath, entry.name));

test.skipIf(!valkey)(
  "no marker reaches the database, a blob or Redis with encryption on, and all do with it off",
  async ({ world, folder, defer }) => {
    const [server, redis] = await Promise.all([
      startDevServer({ dataFile: join(folder, "db/temporal.db") }),
      startValkey(),
    ]);
    defer(server.stop);
    defer(redis.stop);
    const monitor = await new Redis(redis.url, { lazyConnect: true }).monitor();
    defer(() => monitor.disconnect());
    const commands: string[] = [];
    monitor.on("monitor", (_, words: string[]) => commands.push(...words));
    const storage = join(folder, "blobs");
    const settings = { address: server.address, storage, redisUrl: redis.url };

    const read = (files: string[]) => Buffer.concat(files.flatMap((file) => [Buffer.from(file), readFileSync(file)]));
    // The log first, since its pages move to the file.
    const readDatabase = () => read(["-wal", ""].map((ending) => join(folder, `db/temporal.db${ending}`)));
    // A heartbeat is kept only while its call runs, and its pages are then used again.
    const earlier: Buffer[] = [];
    const midCall = () => void earlier.push(readDatabase());

    function search() {
      const places = {
        database: Buffer.concat([...earlier.splice(0), readDatabase()]),
        blobs: read(filesIn(storage)),
        redis: Buffer.from(commands.join("\n")),
      };
      const found = (text: string) =>
        Object.entries(places).flatMap(([place, bytes]) => (holds(bytes, text) ? place : []));
      const markers = Object.keys(PLACES).map((name) => [name, found(marker(name as never))]);
      return { markers: Object.fromEntries(markers), address: found(createHash("sha256").update(FILE).digest("hex")) };
    }

    const audit = join(folder, "audit");
    const encrypted = await world({ settings });
    await writeEverything(encrypted, ENCRYPTED, { audit, midCall });
    const { sealed, clear } = await payloadsIn(encrypted);
    expect(sealed).toContain(".userMetadata.summary");
    expect(clear.filter((place) => !TEMPORALS_OWN.test(place))).toEqual([]);
    const trail = Buffer.concat(filesIn(audit).map((file) => readFileSync(file)));
    expect(Object.keys(PLACES).filter((name) => holds(trail, marker(name as never)))).toEqual(["actor", "decision"]);
    expect(search()).toEqual({
      markers: Object.fromEntries(Object.keys(PLACES).map((name) => [name, []])),
      address: [],
    });
    expect(commands.map((word) => word.toLowerCase())).toEqual(expect.arrayContaining(["set", "publish", "eval"]));
    expect(filesIn(storage).filter((file) => file.includes("journal-")).length).toBeGreaterThan(0);

    await writeEverything(await world({ settings }), {}, { midCall });
    const expected = Object.entries(PLACES).map(([name, places]) => [name, expect.arrayContaining(places)]);
    expect(search()).toEqual({ markers: Object.fromEntries(expected), address: ["database", "blobs"] });
  },
);
