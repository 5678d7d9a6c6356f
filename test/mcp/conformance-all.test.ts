// Every client scenario of the official suite that needs no OAuth. The reference page publishes these results.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { REPO, start as startProcess } from "../support/cli.ts";
import { test } from "../support/harness.ts";
import { TEST_ALL } from "../support/long.ts";
import { startPoints } from "../support/points.ts";
import { shownTool } from "./support.ts";

/** Each scenario, with the number of checks that pass, and then the ids of those that fail. The others are skipped. */
const SCENARIOS: Record<string, [passed: number, ...failed: string[]]> = {
  initialize: [1],
  tools_call: [2],
  "elicitation-sep1034-client-defaults": [5],
  "sse-retry": [3],
  "request-metadata": [6],
  "sep-2322-client-request-state": [5],
  "http-standard-headers": [3],
  "http-custom-headers": [18],
  "http-invalid-tool-headers": [12],
  "json-schema-ref-no-deref": [1],
  "json-schema-2020-12-preservation": [7, "json-schema-2020-12-client-$schema-preserved"],
  "sep-2640-client-no-prefetch": [0],
  "sep-2640-client-verify-digest": [0],
  "sep-2640-client-verify-size": [0],
  "sep-2640-client-verify-frontmatter": [0],
};
/** The suite takes a command for its client. This one passes on what it is told, and waits while an agent connects. */
const WAITING = `"${process.execPath}" -e "const e = process.env; fs.writeFileSync('told.json', JSON.stringify({ url: process.argv[1], version: e.MCP_CONFORMANCE_PROTOCOL_VERSION, context: JSON.parse(e.MCP_CONFORMANCE_CONTEXT || '{}') })); fetch(e.POINTS_URL + '/' + e.MCP_CONFORMANCE_SCENARIO)"`;

test.runIf(TEST_ALL).concurrent.for(Object.keys(SCENARIOS))(
  "conformance: %s",
  { timeout: 120_000 },
  async (name, { start, folder, defer, expect }) => {
    const points = await startPoints();
    defer(points.close);
    const held = points.hold(name);
    const args = ["client", "--scenario", name, "--command", WAITING, "--timeout", "100000", "-o", join(folder, "out")];
    const suite = startProcess(
      process.execPath,
      [join(REPO, "test/mcp/conformance-main.mjs"), ...args],
      folder,
      points.env,
    );
    const release = await held;
    const { url, version, context } = JSON.parse(readFileSync(join(folder, "told.json"), "utf8"));

    const { chat, worker } = await start({
      agent: { mcp: { s: { url, ...(version === "2026-07-28" && { protocol: version }) } } },
      model(request) {
        if (request.step > 0 || request.tools.length === 0) return "Done.";
        if (context.toolCalls)
          return { calls: context.toolCalls.map((each: any) => ({ tool: each.name, input: each.arguments })) };
        const inputOf = (tool: string) => {
          if (tool === "json_schema_echo") return { schema: shownTool(request, "json_schema_2020_12_tool").schema };
          return { add_numbers: { a: 2, b: 3 }, valid_tool: { region: "us-west1" } }[tool] ?? {};
        };
        return { calls: request.tools.map((tool) => ({ tool, input: inputOf(tool) })) };
      },
    });
    for await (const event of (await chat.send("Go")).events()) {
      if (event.type === "request_opened") await chat.resolve(event.request.id, {});
    }
    await worker.shutdown();
    release();
    await suite.finished;

    const file = readdirSync(folder, { recursive: true }).find((path) => String(path).endsWith("checks.json"));
    const checks = JSON.parse(readFileSync(join(folder, String(file)), "utf8"));
    // A busy machine can reconnect later than the suite allows, so only reconnecting early fails here.
    const failed = checks.filter(
      ({ status, details }: any) => ["FAILURE", "WARNING"].includes(status) && !details?.slightlyLate,
    );
    const passed = checks.filter(({ status, details }: any) => status === "SUCCESS" || details?.slightlyLate);
    expect([passed.length, ...failed.map(({ id }: any) => id)]).toEqual(SCENARIOS[name]);
  },
);
