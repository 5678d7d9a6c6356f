import { execFileSync, spawnSync } from "node:child_process";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, inject, test } from "vitest";
import { RARELY } from "../schedules/support.ts";
import { freePort, project } from "../support/cli.ts";

const CONFIG = `
import { defineConfig } from "outlast";
import { word } from "./lib/word.js";
process.on("SIGALRM", () => { throw new Error("A bug."); });
const usage = { inputTokens: 0, outputTokens: 0, cacheReadTokens: 0, cacheWriteTokens: 0 };
const generate = async ({ messages }) => ({
  parts: [{ type: "text", text: [word, process.env.SUFFIX, messages.length].join(" ") }], stop: "end", usage,
});
export default defineConfig({
  agents: { a: { model: { provider: "own", id: "m", options: {}, generate } } },
  schedules: { morning: { agent: "a", cron: word === "one" ? "${RARELY}" : "0 8 29 2 +MON", message: "Plan my day." } },
});`;

const isAlive = (pid: number) => spawnSync("ps", ["-p", String(pid)]).status === 0;
const processesIn = (folder: string) =>
  execFileSync("ps", ["-eww", "-o", "args"], { encoding: "utf8" })
    .split("\n")
    .filter((line) => line.includes(folder));

test("dev reloads, applies schedules, outlives a broken edit and a crash, keeps its data and leaves no process", {
  timeout: 300_000,
}, async () => {
  const files = { "outlast.config.ts": CONFIG, "lib/word.ts": 'export const word = "one";', ".env": "SUFFIX=x" };
  const sound = CONFIG.replace(/import { word } from .*/, 'const word = "";');
  const cli = project({ ...files, "sound.config.ts": sound }, { TEMPORAL_ADDRESS: undefined });
  const ports = ["--port", String(await freePort()), "--ui-port", String(await freePort())];
  // A token is refused unless dev has made a key.
  const env = { OUTLAST_ACTOR_TOKEN: "a-token" };
  const ask = async (...flags: string[]) =>
    (await cli.run(["ask", "a", "Hello.", "--conversation", "c", "--actor", "u", ...flags], { env })).stdout;

  const dev = cli.start(["dev", ...ports]);
  // The worker applies the schedules after it is ready, so `sees` could pass over that line on its way to another.
  let notes = "";
  dev.child.stderr.on("data", (text) => (notes += text));
  const [, ui] = await dev.sees(/Temporal UI +(\S+)/);
  const [, chat] = await dev.sees(/Chat +(\S+)/);
  const me = async () => (await fetch(`${chat}/me`)).json();
  // It is asked before the first worker is up, and waits for it.
  expect(await me()).toMatchObject({ id: "local", temporalUi: `${ui}/namespaces/default` });
  const stream = await fetch(`${chat}/agents/a/conversations/web/events`);
  const [, first] = await dev.sees(/Worker (\d+) is ready/);
  await expect.poll(() => notes).toMatch(/Schedules: create +morning/);
  expect((await fetch(ui!)).status).toBe(200);
  expect(await cli.run(["dev"])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("already running in this folder"),
  });

  cli.write({ "lib/word.ts": "export const word = ;" });
  await dev.sees(/lib\/word\.ts:1:\d+: syntax error[\s\S]*The previous worker keeps running/);
  // A command that writes needs a config that loads.
  expect(await ask("--config", "sound.config.ts")).toBe("one x 1\n");

  cli.write({ "lib/word.ts": 'export const word = "two";', ".env": "SUFFIX=y" });
  const [, second] = await dev.sees(/Worker (\d+) is ready/);
  await expect.poll(() => isAlive(Number(first)), { timeout: 30_000 }).toBe(false);
  await expect.poll(() => notes).toMatch(/Schedules: update +morning \(cron\)/);
  expect(await ask()).toBe("two y 3\n");
  expect(await stream.text()).toContain('event: end\ndata: {"code":"unavailable"');
  expect(await me()).toMatchObject({ id: "local" });

  process.kill(Number(second), "SIGALRM");
  await dev.sees(/threw an exception that nothing caught[\s\S]*A bug\.[\s\S]*Starting another[\s\S]*is ready/);

  dev.child.kill("SIGINT");
  expect((await dev.finished).code).toBe(0);
  expect(processesIn(cli.folder)).toEqual([]);
  expect(readdirSync(join(cli.folder, ".outlast"))).toEqual(expect.arrayContaining(["temporal.db", "storage", "keys"]));

  const again = cli.start(["dev", ...ports, "--no-ui", "--no-gateway"]);
  await again.sees(/is ready/);
  expect(await ask()).toBe("two y 5\n");
  again.child.kill("SIGKILL");
  await expect.poll(() => processesIn(cli.folder), { timeout: 30_000 }).toEqual([]);
});

test("a port in use is named, with the way out", async () => {
  const port = inject("temporalAddress").split(":")[1]!;
  const { code, stderr } = await project({ "outlast.config.ts": CONFIG }).run(["dev", "--port", port, "--no-ui"]);
  expect({ code, stderr }).toEqual({
    code: 1,
    stderr: expect.stringMatching(`^error: Port ${port}.* is in use.*--port`),
  });
});
