import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { startTelemetry } from "outlast/worker";
import { expect } from "vitest";
import { call, obedient, untilRequest } from "../calls/support.ts";
import { CLI, REPO, start } from "../support/cli.ts";
import { type Defer, test, type World } from "../support/harness.ts";
import { programOrSkip } from "../support/programs.ts";
import { freePorts, runService } from "../support/service.ts";
import { registerSdk, setEnv } from "./support.ts";

const [prometheus, promtool] = [await programOrSkip("prometheus"), await programOrSkip("promtool")];
const read = (path: string) => readFileSync(join(REPO, path), "utf8");
const rules = read("monitoring/alerts.yml");
const dashboard = read("monitoring/grafana/dashboards/outlast.json");

test.skipIf(!prometheus)(
  "`outlast worker` feeds the dashboard, the alerts, a collector and a JSON log",
  async ({ world, defer, folder }) => {
    const collector = await startCollector(defer);
    const opened = await world({ model: obedient });
    const args = ["worker", "--config", "test/telemetry/worker.config.mjs", "--metrics-address", "0"];
    const worker = start(process.execPath, [CLI, ...args], REPO, {
      ...opened.mock.env,
      TEMPORAL_ADDRESS: opened.settings.address,
      OUTLAST_TASK_QUEUE: opened.settings.taskQueue,
      OUTLAST_LOG_LEVEL: "DEBUG",
      AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: undefined,
      OTEL_EXPORTER_OTLP_ENDPOINT: collector.url,
      OTEL_EXPORTER_OTLP_PROTOCOL: "http/json",
    });
    defer(() => worker.child.kill("SIGKILL"));
    const [, target] = await worker.sees(/Metrics at http:\/\/(127\.0\.0\.1:\d+)\/metrics/);
    const { query, api } = await startPrometheus(target!, folder, defer);
    const valuesOf = async (expr: string) => (await query(expr)).map(({ value }: any) => Number(value[1]));

    // A rate needs a series to grow between two scrapes.
    const chats = [];
    for (const turns of [1, 2]) {
      chats.push(await converse(opened));
      await expect.poll(() => valuesOf("sum(outlast_turns_total)"), { interval: 250 }).toEqual([turns]);
    }

    const { panels, templating } = JSON.parse(dashboard);
    const queries: string[] = panels.flatMap(({ targets = [] }: any) => targets.map(({ expr }: any) => expr));
    expect(queries.length).toBeGreaterThan(30);
    for (const expr of queries) {
      const filled = expr
        .replaceAll("$agent", "agent")
        .replaceAll("$variant", "base")
        .replace(/\$__\w+/g, "5m");
      expect((await valuesOf(filled)).filter(Number.isFinite), expr).not.toEqual([]);
    }
    for (const { name, query: text } of templating.list.slice(1)) {
      const [, series, label] = /^label_values\((.+), (\w+)\)$/.exec(text.replace("$agent", ".*"))!;
      expect(await api(`label/${label}/values`, { "match[]": series! })).toEqual([name === "agent" ? "agent" : "base"]);
    }
    const names: string[] = await api("label/__name__/values");
    const unserved = rules.match(/outlast_\w+/g)!.filter((name) => !names.includes(name));
    expect(unserved).toEqual(["outlast_handed_back_total"]);
    const firing = async () => (await query("ALERTS{alertstate='firing'}")).map(({ metric }: any) => metric);
    await expect.poll(firing, { interval: 250 }).toMatchObject([{ alertname: "OutlastUnknownOutcome", tool: "pay" }]);

    worker.child.kill("SIGTERM");
    const { code, stderr } = await worker.finished;
    expect(code).toBe(0);
    const spans = collector.received.flatMap(({ resourceSpans = [] }) => resourceSpans[0]?.scopeSpans[0].spans ?? []);
    expect(spans.filter(({ name }) => name === "invoke_agent agent")).toHaveLength(2);
    const { resource, scopeMetrics } = collector.received.findLast((each) => each.resourceMetrics).resourceMetrics[0];
    expect(scopeMetrics[0].metrics.map(({ name }: any) => name)).toContain("gen_ai.client.token.usage");
    expect(resource.attributes).toContainEqual({ key: "service.name", value: { stringValue: "outlast" } });
    expect(resource.attributes.map(({ key }: any) => key)).toContain("service.instance.id");

    expect(stderr + JSON.stringify(collector.received)).not.toContain("SECRET");
    expect(stderr.replaceAll("\n", "")).not.toMatch(/[\p{Cc}\u2028]/u);
    const lines = stderr
      .trimEnd()
      .split("\n")
      .map((line) => JSON.parse(line));
    expect(lines.filter(({ level }) => !/^(DEBUG|INFO|WARN)$/.test(level))).toEqual([]);
    expect(lines.filter(({ time }) => !(Math.abs(Date.parse(time) - Date.now()) < 3_600_000))).toEqual([]);
    expect(lines.find(({ own }) => own === 1).message).toContain('one\n{"level":"forged"}');
    const { traceId, spanId } = spans.find(({ name }) => name === "execute_tool pay");
    expect(lines.find(({ message }) => message === "The tool threw.")).toMatchObject({
      level: "WARN",
      conversation: chats[0]!.workflowId,
      agent: "agent",
      activity: "pay",
      errorType: "TypeError",
      errorCode: "E_CARD",
      stack: expect.arrayContaining([expect.stringContaining("worker.config.mjs")]),
      traceId,
      spanId,
    });
  },
);

test.skipIf(!promtool)("promtool accepts the configs, and the alerts pass their tests", async () => {
  const configs = ["monitoring/prometheus.yml", "monitoring/prometheus.compose.yml"];
  const cases = ["test/telemetry/alerts.test.yml", "test/telemetry/cost-alert.test.yml"];
  for (const args of [
    ["check", "config", ...configs],
    ["test", "rules", ...cases],
  ]) {
    const { code, stdout, stderr } = await start(promtool!, args, REPO).finished;
    expect(code, stdout + stderr).toBe(0);
  }
  for (const [, alert] of rules.matchAll(/- alert: (\w+)/g)) {
    expect(cases.map(read).join()).toContain(`- alertname: ${alert}\n`);
    expect(read("docs/reference/runbooks.md")).toContain(`## ${alert}\n`);
  }
});

test("startTelemetry does nothing unasked, and names what is wrong with a setting", async ({ defer }) => {
  expect((await startTelemetry()).metricsUrl).toBeUndefined();
  const taken = new URL((await startCollector(defer)).url).port;
  await expect(startTelemetry({ metricsAddress: taken })).rejects.toThrow(
    /metrics address.*EADDRINUSE.*Choose another/,
  );
  await expect(startTelemetry({ metricsAddress: "here" })).rejects.toThrow(/must be a port/);
  registerSdk(defer);
  await expect(startTelemetry({ metricsAddress: 0 })).rejects.toThrow(/already registered.*PrometheusExporter/);
  setEnv(defer, { OTEL_EXPORTER_OTLP_ENDPOINT: `127.0.0.1:${taken}` });
  await expect(startTelemetry()).rejects.toThrow("OTEL_EXPORTER_OTLP_ENDPOINT must be an http:// or https:// URL");
  setEnv(defer, { OTEL_EXPORTER_OTLP_PROTOCOL: "http" });
  await expect(startTelemetry({ metricsAddress: 0 })).rejects.toThrow(/PROTOCOL is "http". Use http\/protobuf/);
  setEnv(defer, { OTEL_TRACES_EXPORTER: "jaeger" });
  await expect(startTelemetry()).rejects.toThrow('OTEL_TRACES_EXPORTER has "jaeger". Use otlp, zipkin, console, none.');
  setEnv(defer, { OTEL_SDK_DISABLED: "true" });
  expect((await startTelemetry({ metricsAddress: 0 })).metricsUrl).toBeUndefined();
});

/** One turn with a mended call, a cached one, an invalid one, an unknown outcome and an approval. */
async function converse(opened: World) {
  const chat = opened.newChat();
  const first = [call("cached", { n: "1", note: "SECRET" }), call("SECRET", {}), call("pay", {})];
  const second = [call("cached", { n: 1, note: "SECRET" }), call("gated", {})];
  const { turn, request } = await untilRequest(chat, first, second, "SECRET");
  await chat.approve(request.id, { by: "Ann" });
  await turn.answer();
  return chat;
}

async function startCollector(defer: Defer) {
  const received: any[] = [];
  const server = createServer(async (request, response) => {
    received.push(await json(request));
    response.setHeader("content-type", "application/json").end("{}");
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  defer(() => server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, received };
}

/** On the config that is shipped, only quicker, and aimed at the worker. */
async function startPrometheus(target: string, folder: string, defer: Defer) {
  const config = read("monitoring/prometheus.yml").replace("127.0.0.1:9464", target).replace(/\d+s$/gm, "1s");
  writeFileSync(join(folder, "prometheus.yml"), config);
  writeFileSync(join(folder, "alerts.yml"), rules);
  const address = `127.0.0.1:${(await freePorts(1))[0]}`;
  const flags = ["--config.file=prometheus.yml", "--storage.tsdb.path=data", `--web.listen-address=${address}`];
  const service = await runService([prometheus!, ...flags], {
    cwd: folder,
    ready: (output) => output.includes("Server is ready"),
  });
  defer(service.kill);
  const api = async (path: string, parameters: Record<string, string> = {}) => {
    const answer: any = await (
      await fetch(`http://${address}/api/v1/${path}?${new URLSearchParams(parameters)}`)
    ).json();
    expect(answer.error, parameters.query).toBeUndefined();
    return answer.data;
  };
  return { api, query: async (query: string) => (await api("query", { query })).result };
}
