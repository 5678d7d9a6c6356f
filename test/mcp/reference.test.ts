import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { mcpServers } from "outlast";
import { describe, expect } from "vitest";
import { REPO } from "../support/cli.ts";
import { next } from "../support/events.ts";
import { test } from "../support/harness.ts";
import { calls, obedient, outcomes, warningsOf } from "./support.ts";

const script = (name: string) => join(REPO, `node_modules/@modelcontextprotocol/server-${name}/dist/index.js`);
const listTimeout = "45s";
const isRunning = (pid: number) => {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
};

describe("the official reference servers, over stdio", () => {
  test("serve an agent from an mcpServers file", async ({ start, folder }) => {
    const servers = {
      everything: { command: process.execPath, args: [script("everything")], env: { REGION: `\${AWS_REGION}` } },
      files: { command: process.execPath, args: [script("filesystem"), "."] },
      missing: { command: "outlast-no-such-program" },
    };
    writeFileSync(join(folder, "mcp.json"), JSON.stringify({ mcpServers: servers }));
    const mcp = mcpServers(join(folder, "mcp.json"), {
      everything: { listTimeout, elicitation: "decline" },
      files: { listTimeout },
    });
    const { chat, mock } = await start({ agent: { mcp }, model: obedient });
    const path = join(folder, "note.txt");
    const [sum, structured, , link, asked, env, written, outside, task] = await outcomes(
      chat,
      ["get-sum", { a: 2, b: "3" }],
      ["get-structured-content", { location: "Chicago" }],
      "get-tiny-image",
      ["get-resource-links", { count: 1 }],
      "trigger-elicitation-request",
      "get-env",
      ["write_file", { path, content: "Hello" }],
      ["read_text_file", { path: join(REPO, "package.json") }],
      ["simulate-research-query", { topic: "python", ambiguous: true }],
    );

    expect(sum!.result).toContain("is 5");
    expect(structured!.result).toMatchObject({ temperature: expect.any(Number) });
    expect(mock.requests[1]!.messages.at(-1)!.files).toMatchObject([{ format: "png" }]);
    expect(link!.result).toContainEqual(expect.objectContaining({ uri: expect.stringContaining("demo://") }));
    expect(asked!.result).toContain("declined");
    expect(JSON.parse(env!.result as string)).toMatchObject({ REGION: "us-east-1" });
    expect(env!.result).not.toContain("AWS_SECRET_ACCESS_KEY");
    expect([written!.status, readFileSync(path, "utf8")]).toEqual(["ok", "Hello"]);
    expect(outside!.error!.message).toContain("Access denied");
    expect(task!.result).toContain("User declined");
    expect(await warningsOf(chat)).toEqual([expect.stringMatching(/"missing" is left out of this turn.*ENOENT/)]);
  });

  test("are started again when they die, and end with the worker", async ({ start, folder }) => {
    const pids = () => readFileSync(join(folder, "pids"), "utf8").trim().split("\n").map(Number);
    const args = ["-c", 'echo $$ >> pids; exec "$@"', "sh", process.execPath, script("everything")];
    const everything = { command: "sh", args, cwd: folder, listTimeout } as const;
    const { chat, worker } = await start({ agent: { mcp: { everything } }, model: obedient });
    const turn = await chat.send(calls(["trigger-long-running-operation", { duration: 3, steps: 30 }]));
    expect((await next(turn, "call_progress")).text).toMatch(/^\d+ of 30$/);
    process.kill(pids()[0]!, "SIGKILL");

    expect(await next(turn, "call_finished")).toMatchObject({
      status: "ok",
      failures: [{ error: expect.stringContaining("exited before it answered") }],
    });
    await turn.answer();
    expect(pids().map(isRunning)).toEqual([false, true]);
    await worker.shutdown();
    expect(pids().map(isRunning)).toEqual([false, false]);
  });
});
