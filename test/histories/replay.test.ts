import { readdirSync, readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { gunzipSync } from "node:zlib";
import { DefaultLogger, Runtime, Worker } from "@temporalio/worker";
import { expect, test } from "vitest";
import { HistoryProto } from "../support/history.ts";

const stored = new URL("stored/", import.meta.url);
const workflowBundle = { codePath: fileURLToPath(new URL("../../dist/workflows/bundle.js", import.meta.url)) };
const sinks = { outlastContext: { seed: { fn() {} }, append: { fn() {} } }, outlastFacts: { report: { fn() {} } } };

test("every stored history replays on this workflow", async () => {
  if (!Runtime._instance) Runtime.install({ logger: new DefaultLogger("ERROR") });
  const names = readdirSync(stored);
  const histories = names.map((workflowId) => ({
    workflowId,
    history: HistoryProto.decode(gunzipSync(readFileSync(new URL(workflowId, stored)))),
  }));
  const replayed: [string, string | undefined][] = [];
  for await (const { workflowId, error } of Worker.runReplayHistories({ workflowBundle, sinks }, histories)) {
    replayed.push([workflowId, error?.message]);
  }

  expect(names.length).toBeGreaterThan(5);
  expect(replayed).toEqual(names.map((name) => [name, undefined]));
});
