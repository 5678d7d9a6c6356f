import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import proto from "@temporalio/proto";
import { DefaultLogger, Runtime, Worker } from "@temporalio/worker";
import { expect } from "vitest";
import { openStores } from "../../dist/stores/index.js";
import { test } from "../support/harness.ts";
import { activityTypes } from "../support/history.ts";
import { historiesIn, KEYS, loadStored, startOf, writeFiles } from "./stored.ts";

const workflowBundle = { codePath: fileURLToPath(new URL("../../dist/workflows/bundle.js", import.meta.url)) };
const sinks = { outlastContext: { seed: { fn() {} }, append: { fn() {} } }, outlastFacts: { report: { fn() {} } } };
const scenarios = loadStored();
const runs = [...scenarios].flatMap(([scenario, files]) =>
  historiesIn(files).map((history, index) => ({
    name: `${scenario} ${index + 1}`,
    workflowId: startOf(history).workflowId!,
    history,
  })),
);

test("every stored history replays on this workflow", async ({ folder, defer }) => {
  if (!Runtime._instance) Runtime.install({ logger: new DefaultLogger("ERROR") });
  for (const files of scenarios.values()) writeFiles(folder, files);
  const { dataConverter, close } = await openStores({
    namespace: "default",
    storage: join(folder, "storage"),
    keys: KEYS,
  });
  defer(close);
  const replayed: [string | undefined, string | undefined][] = [];
  for await (const { error } of Worker.runReplayHistories({ workflowBundle, sinks, dataConverter }, runs)) {
    replayed.push([runs[replayed.length]?.name, error?.message]);
  }

  expect(replayed).toEqual(runs.map(({ name }) => [name, undefined]));
});

test("the stored histories hold each command, activity and workflow type that workflows/ has", () => {
  const folder = new URL("../../workflows/", import.meta.url);
  const sources = readdirSync(folder).map((name) => readFileSync(new URL(name, folder), "utf8"));
  const named = (pattern: RegExp) => [...new Set(sources.join("").match(pattern))].sort();
  const histories = runs.map(({ history }) => history);
  const events = histories.flatMap(({ events }) => events ?? []);
  const distinct = (names: (string | null | undefined)[]) => [...new Set(names.filter(Boolean))].sort();

  expect(distinct(activityTypes(histories))).toEqual(expect.arrayContaining(named(/(?<=")outlast\.\w+(?=")/g)));
  expect(distinct(histories.map((history) => startOf(history).workflowType?.name))).toEqual(
    expect.arrayContaining(named(/(?<=export async function )outlast\w+/g)),
  );
  expect(distinct(events.map((event) => event.workflowExecutionSignaledEventAttributes?.signalName))).toEqual(
    expect.arrayContaining(["cancel", "cancelCall", "end", "late", "ping", "relay", "report", "surface"]),
  );
  const types = events.map(({ eventType }) => proto.temporal.api.enums.v1.EventType[eventType!]);
  expect(distinct(types)).toEqual(expect.arrayContaining(COMMANDS.map((name) => `EVENT_TYPE_${name}`)));
});

/** The event that each command leaves. */
const COMMANDS = [
  "ACTIVITY_TASK_SCHEDULED",
  "ACTIVITY_TASK_CANCEL_REQUESTED",
  "MARKER_RECORDED",
  "TIMER_STARTED",
  "TIMER_CANCELED",
  "START_CHILD_WORKFLOW_EXECUTION_INITIATED",
  "SIGNAL_EXTERNAL_WORKFLOW_EXECUTION_INITIATED",
  "REQUEST_CANCEL_EXTERNAL_WORKFLOW_EXECUTION_INITIATED",
  "UPSERT_WORKFLOW_SEARCH_ATTRIBUTES",
  "WORKFLOW_PROPERTIES_MODIFIED",
  "WORKFLOW_EXECUTION_UPDATE_COMPLETED",
  "WORKFLOW_EXECUTION_CONTINUED_AS_NEW",
  "WORKFLOW_EXECUTION_COMPLETED",
  "WORKFLOW_EXECUTION_FAILED",
  "WORKFLOW_EXECUTION_CANCELED",
];
