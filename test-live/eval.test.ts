import { defineConfig, openaiCompatible } from "outlast";
import { evalTable, runEval } from "outlast/testing";
import { expect, onTestFinished, test } from "vitest";
import example from "../examples/concierge/outlast.config.ts";
import { MODEL } from "../scripts/live-model/install.ts";
import { CONTEXT_WINDOW, serveModel } from "../scripts/live-model/server.ts";

test("the concierge's cases are all judged, with native and with prompted tools", { timeout: 3_600_000 }, async () => {
  const { baseURL, stop } = await serveModel();
  onTestFinished(stop);
  const options = {
    baseURL,
    contextWindow: CONTEXT_WINDOW,
    maxTokens: 100,
    temperature: 0,
    idleTimeout: "10m",
  } as const;
  const variant = (toolCalling: "native" | "prompt") => ({
    weight: 0,
    model: openaiCompatible(MODEL, { ...options, toolCalling }),
  });
  const variants = { native: variant("native"), prompted: variant("prompt") };
  const concierge = { ...example.agents.concierge, variants, limits: { steps: 5 } };

  const report = await runEval({
    config: defineConfig({ agents: { concierge } }),
    cases: "examples/concierge/cases.yaml",
    variant: "prompted",
    compare: "native",
    concurrency: 1,
    timeout: "15m",
  });
  console.log(evalTable(report));
  // The table gives reasons for the candidate alone.
  for (const { name, runs } of report.reference?.cases ?? []) console.log(name, JSON.stringify(runs[0]?.turns));

  const runs = [report.candidate, report.reference].flatMap((side) => side?.cases.flatMap((each) => each.runs) ?? []);
  expect(runs).toHaveLength(24);
  expect(runs.filter(({ status }) => status === "error")).toEqual([]);
  expect(runs.every(({ usage }) => usage.outputTokens > 0)).toBe(true);
});
