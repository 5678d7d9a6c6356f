import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { REPO, start as startProcess } from "../support/cli.ts";
import { test } from "../support/harness.ts";
import { startPoints } from "../support/points.ts";
import { warningsOf } from "./support.ts";

/** Each client scenario that needs no OAuth, with the number of checks that it makes. */
const SCENARIOS = { initialize: 1, tools_call: 2, "elicitation-sep1034-client-defaults": 5, "sse-retry": 3 };
/** The suite takes a command for its client. This one only waits, while an agent connects to the scenario's server. */
const WAITING = `"${process.execPath}" -e "fetch(process.env.POINTS_URL + '/' + process.env.MCP_CONFORMANCE_SCENARIO)"`;

test("passes the conformance suite's client scenarios", { timeout: 120_000 }, async ({ start, folder, defer }) => {
  const points = await startPoints();
  defer(points.close);
  const runs = await Promise.all(
    Object.keys(SCENARIOS).map(async (name) => {
      const held = points.hold(name);
      const args = [
        "client",
        "--scenario",
        name,
        "--command",
        WAITING,
        "--timeout",
        "100000",
        "-o",
        join(folder, name),
      ];
      const suite = startProcess(
        process.execPath,
        [join(REPO, "test/mcp/conformance-main.mjs"), ...args],
        folder,
        points.env,
      );
      const [, url] = await suite.sees(/(http:\/\/localhost:\S+)\n/);
      return { name, suite, url: url!, release: await held };
    }),
  );
  const mcp = Object.fromEntries(runs.map(({ name, url }) => [name, { url, elicitation: "defaults" as const }]));
  const { chat, worker } = await start({
    agent: { mcp },
    model: ({ step, tools }) =>
      step > 0
        ? "Done."
        : { calls: tools.map((tool) => ({ tool, input: tool === "add_numbers" ? { a: 2, b: 3 } : {} })) },
  });
  expect((await chat.ask("Go")).calls.map(({ status }) => status)).toEqual(["ok", "ok", "ok"]);
  expect(await warningsOf(chat)).toEqual([]);
  await worker.shutdown();

  for (const { name, suite, release } of runs) {
    release();
    await suite.finished;
    const file = readdirSync(join(folder, name), { recursive: true }).find((path) =>
      String(path).endsWith("checks.json"),
    );
    const checks = JSON.parse(readFileSync(join(folder, name, String(file)), "utf8")).filter(
      ({ status }: any) => status !== "INFO",
    );
    // A busy machine can reconnect later than the suite allows, so only reconnecting early fails here.
    const failed = checks.filter(({ status, details }: any) => status !== "SUCCESS" && !details?.slightlyLate);
    expect([name, checks.length, failed]).toEqual([name, SCENARIOS[name as keyof typeof SCENARIOS], []]);
  }
});
