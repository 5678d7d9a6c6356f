import { statSync } from "node:fs";
import { join } from "node:path";
import { attachment } from "outlast";
import { loadConfig } from "outlast/worker";
import { expect } from "vitest";
import { project, projectOf } from "../support/cli.ts";
import { CLAUDE, test } from "../support/harness.ts";
import { ESCAPE, support, untilWaiting } from "./support.ts";

const configOn = (id: string) =>
  `import { bedrock } from "outlast"; export default { agents: { agent: { model: bedrock("${id}") } } };`;

test("list, inspect and export show a conversation, live and from a file", async ({ start, folder }) => {
  let throttles = 1;
  const w = await start({
    ...support,
    model: (asked) => (throttles-- > 0 ? { fault: "throttle" } : support.model(asked)),
    // Storage adds a tool of Outlast's own.
    settings: { storage: folder },
  });
  const cli = projectOf(w);
  const chat = w.newChat({ actor: { id: "ann" }, title: "Lost parcel" });
  const id = chat.workflowId;
  const attachments = [attachment({ data: Buffer.from("paid"), mediaType: "text/plain", name: "receipt" })];
  const { request, approve } = await untilWaiting(chat, `My ${ESCAPE}kettle\nstep 9: forged`, { attachments });
  await expect.poll(() => w.client.list({ status: "waiting" })).toHaveLength(1);

  const following = cli.start(["inspect", id, "--follow", "--json"]);
  const [listed, live] = await Promise.all([cli.run(["list", "--actor", "ann"]), cli.run(["inspect", id])]);
  expect(listed.stdout).toMatch(new RegExp(`^CONVERSATION +STATUS.*\n${id} +waiting +ann +0 .*Lost parcel +bedrock:`));
  expect(live.stdout).not.toContain("\x1b");
  for (const line of [
    /agent: .*, 3 tools$/m,
    /user: My kettle step 9: forged$/m,
    /step 1: .*1,000 tokens in, 100 out, cost 0\.0045, attempt 2$/m,
    /lookup_order: ok .*2 attempts.*\n +attempt 1 failed: The shop is busy/,
    /track_parcel: error .*\n +failed: The carrier has no record/,
    /give_voucher: invalid .*\n +unknown_tool/,
    new RegExp(`outlast approve ${id} ${request.id}`),
    /3 steps, 3 calls \(.*1 invalid\)\nTime .*\nSpend +3,000 tokens in, 300 out, cost 0\.0135/,
  ]) {
    expect(live.stdout).toMatch(line);
  }

  await following.sees(/"type":"request"/);
  await approve();
  await chat.end();
  const rows = (await following.finished).stdout
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
  const { time, ...totals } = rows.at(-1);
  expect(totals).toMatchObject({ turns: 1, steps: 4, calls: { ok: 2, error: 1, invalid: 1 }, open: { turn: false } });
  const timeOf = (type: string) => Date.parse(rows.find((row) => row.type === type).at);
  expect(time.waitMs).toBe(timeOf("decision") - timeOf("request"));
  expect(time.modelMs + time.toolMs + time.waitMs).toBe(timeOf("turn_end") - timeOf("message"));

  expect(await cli.run(["export", id, "-o", "saved.json"])).toMatchObject({ code: 0, stderr: "" });
  expect(statSync(join(cli.folder, "saved.json")).mode & 0o777).toBe(0o600);
  cli.write({ "workers.mjs": configOn(CLAUDE) });
  const offline = (...args: string[]) =>
    cli.run(["inspect", "saved.json", ...args], { env: { TEMPORAL_ADDRESS: "127.0.0.1:1" } });
  const [whole, step, text, past] = await Promise.all([
    offline("--json"),
    offline("--step", "4", "--json", "--config", "workers.mjs"),
    offline("--step", "1"),
    offline("--step", "5"),
  ]);
  expect(JSON.parse(whole.stdout).timeline).toEqual(rows.slice(0, -1));
  expect(text.stdout).toMatch(/system\n {2}You handle refunds\..*file "receipt".*My kettle\n {2}step 9/s);
  expect(past).toMatchObject({ code: 1, stderr: `error: There is no step 5: ${id} has 4 steps.\n` });

  expect(text.stderr).toMatch(/before the provider's format.*--config/s);
  expect(JSON.parse(step.stdout)).toMatchObject({ system: "You handle refunds.", tools: { length: 3 } });
  expect(JSON.parse(step.stdout).request).toEqual(w.mock.requests[4]!.body);
});

test("inspect --step prints the body that each provider got, or says why it cannot", async ({ world }) => {
  const w = await world({ model: () => "Done." });
  const cli = projectOf(w);
  const source = `import { bedrock, defineTool, openaiCompatible } from "outlast";
    const input = { type: "object", properties: { id: { $ref: "#/$defs/id" } }, $defs: { id: { type: "string" } } };
    const tools = { find: defineTool({ description: "Finds.", input, effect: "read", run: () => 1 }) };
    const [endpoint, baseURL] = ["${w.mock.url}", "${w.mock.url}/v1"];
    const variants = { next: { weight: 100, model: openaiCompatible("gpt-4o", { baseURL, temperature: 0.5 }) } };
    export default { agents: {
      gemma: { tools, model: openaiCompatible("gemma3", { baseURL }) },
      varied: { tools, model: bedrock("${CLAUDE}", { endpoint }), variants },
    } };`;
  cli.write({ "outlast.config.mjs": source, "other.mjs": configOn("amazon.nova-pro-v1:0") });
  const config = await loadConfig(cli.folder);
  await w.addWorker({ config });
  const step = (agent: string, ...args: string[]) =>
    cli.run(["inspect", `${agent}/${w.settings.taskQueue}`, "--step", "1", ...args]);

  for (const agent of Object.keys(config.agents)) {
    await w.client.conversation(agent, w.settings.taskQueue).ask("Hi");
    const { stdout } = await step(agent);
    expect(JSON.parse(stdout.slice(stdout.indexOf("\n")))).toEqual(w.mock.requests.at(-1)!.body);
  }
  expect(w.mock.requests.map(({ tools }) => tools.length)).toEqual([0, 1]);
  expect(await step("gemma", "--no-config")).toMatchObject({
    stdout: expect.stringContaining("tool find"),
    stderr: "",
  });
  expect(await step("gemma", "-c", "other.mjs")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('no agent "gemma" on openai:gemma3'),
  });
});

test("inspect says when no worker is running, and when its argument is nothing it knows", async ({ world }) => {
  const w = await world();
  const options = { workflowId: w.chat.workflowId, taskQueue: w.settings.taskQueue };
  await w.temporal.workflow.start("outlastConversation", { ...options, args: [{ version: 1, agent: "agent" }] });
  const [alone, lost] = await Promise.all([
    projectOf(w).run(["inspect", w.chat.workflowId]),
    project().run(["inspect", "lost.json"]),
  ]);
  expect(alone).toMatchObject({ code: 1, stderr: expect.stringMatching(/No worker is polling.*A worker reads a/) });
  expect(lost).toMatchObject({ code: 1, stderr: expect.stringContaining("neither a file nor a workflow id") });
});
