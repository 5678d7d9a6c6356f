import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { project } from "../support/cli.ts";
import { test } from "../support/harness.ts";
import { competent, scripted, shopTools } from "./support.ts";

const CONFIG = `
const generate = async ({ system, messages }) => ({
  parts: [
    messages.length > 1 || system.includes("Guess")
      ? { type: "text", text: "It is shipped." }
      : { type: "call", tool: "look_up", arguments: '{"order":"A007"}' },
  ],
  stop: "end",
  usage: {},
});
const look_up = { description: "Look an order up.", input: { type: "object" }, effect: "read", run() {} };
export default { agents: { agent: { model: { provider: "scripted", id: "m", options: {}, generate }, tools: { look_up } } } };
`;

test("a conversation is replayed and saved, and gates a prompt away from production's settings", async ({ start }) => {
  const { chat, client, settings } = await start({
    agent: { model: scripted("m", competent), tools: shopTools(), variants: { all: { weight: 100 } } },
  });
  await chat.ask("Where is order #A007?");
  const files = { "outlast.config.mjs": CONFIG, "lazy.md": "Guess.\n" };
  const { run, folder } = project(files, { OUTLAST_TASK_QUEUE: settings.taskQueue });

  const replayed = await run(["replay", chat.workflowId, "--instructions", "lazy.md", "--save", "cases.yaml"]);
  expect(replayed.stdout).toContain("1 of 2 steps made the recorded choice. The first difference is at step 1.");
  expect(replayed.code).toBe(1);

  const production = {
    TEMPORAL_ADDRESS: "127.0.0.1:1",
    TEMPORAL_API_KEY: "key",
    OUTLAST_STORAGE: "store",
    OUTLAST_AUDIT: "audit",
  };
  const gate = [
    "eval",
    "cases.yaml",
    "--instructions",
    "lazy.md",
    "--compare",
    "base",
    "--junit",
    "out/eval.xml",
    "--json",
  ];
  const { code, stdout, stderr } = await run(gate, { env: production });
  expect({ code, stderr }).toEqual({ code: 1, stderr: "" });
  expect(JSON.parse(stdout).comparison.differences.passed.value).toBe(-1);
  expect(readFileSync(join(folder, "out/eval.xml"), "utf8")).toContain("it should call look_up, and called nothing");
  expect(["store", "audit"].filter((name) => existsSync(join(folder, name)))).toEqual([]);

  expect((await run(["eval", "cases.yaml", "--save", "out"])).stderr).toContain("out is a folder");

  await expect.poll(() => client.list({ variant: "all" })).toHaveLength(1);
  expect(await run(["variants", "agent"])).toMatchObject({ code: 0, stdout: expect.stringContaining("too few runs") });
});
