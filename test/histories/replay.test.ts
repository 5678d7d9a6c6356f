import proto from "@temporalio/proto";
import { expect } from "vitest";
import { PERMIT_ACTIVITY } from "../../core/wire/quota.ts";
import { createActivities } from "../../dist/activities/index.js";
import * as workflows from "../../dist/workflows/index.js";
import { test } from "../support/harness.ts";
import { activityTypes, scheduledIn } from "../support/history.ts";
import { replay } from "./replay.ts";
import { historiesIn, JOURNALS, loadStored, startOf, writeFiles } from "./stored.ts";

const scenarios = loadStored();
const runs = [...scenarios].flatMap(([scenario, files]) => {
  const journals = JSON.parse(String(files.get(JOURNALS)));
  return historiesIn(files).map((history, n) => ({ name: `${scenario} ${n + 1}`, history, journal: journals[n] }));
});

// Temporal compares only commands. A running conversation also needs the same hashes, since its activities name them.
test("every stored history replays on this workflow, and gives the journal that it gave when recorded", async ({
  folder,
}) => {
  for (const files of scenarios.values()) writeFiles(folder, files);
  const replayed = await replay(
    runs.map(({ history }) => history),
    folder,
  );
  for (const [n, { name, journal }] of runs.entries()) expect(replayed[n], name).toEqual({ error: undefined, journal });
});

test("a scheduled run that 0.1.0 began replays after a run of this release that had no answer", async ({ folder }) => {
  const [, history] = historiesIn(scenarios.get("scheduled")!);
  const [record] = startOf(history!).continuedFailure!.applicationFailureInfo!.details!.payloads!;
  record!.data = Buffer.from(JSON.stringify({ ...JSON.parse(String(record!.data)), unanswered: ["agent/earlier"] }));

  const { journal } = runs.find(({ name }) => name === "scheduled 2")!;
  expect(await replay([history!], folder)).toEqual([{ error: undefined, journal }]);
});

test("each position that a recorded activity was given is in the stored journal", () => {
  const positions = runs.flatMap(({ name, history, journal }) =>
    scheduledIn([history]).flatMap(({ input }) => {
      const { metadata, data } = input!.payloads![0]!;
      const at = String(metadata!.encoding) === "json/plain" && JSON.parse(String(data)).at;
      const entry = at && journal.find(({ seq }: any) => seq === at.seq);
      return entry ? { name, given: at.hash, stored: entry.hash } : [];
    }),
  );
  expect(positions.length).toBeGreaterThan(200);
  expect(positions.filter(({ given, stored }) => given !== stored)).toEqual([]);
});

test("the stored histories hold each command, activity and workflow type that a worker has", async () => {
  const { activities, close } = await createActivities({ agents: {} }, {} as never);
  await close();
  // Temporal gives every tool's activity to `default`. The other is only ever local, so no event schedules it. Only users' own workflows schedule `outlast.join`.
  const ownActivities = Object.keys(activities).filter(
    (type) => type !== "default" && type !== "outlast.hasTurnEnd" && type !== "outlast.join",
  );
  const histories = runs.map(({ history }) => history);
  const events = histories.flatMap(({ events }) => events ?? []);
  const distinct = (names: (string | null | undefined)[]) => [...new Set(names.filter(Boolean))].sort();

  expect(distinct(activityTypes(histories).filter((type) => type.startsWith("outlast.")))).toEqual(
    [...ownActivities, PERMIT_ACTIVITY].sort(),
  );
  expect(distinct(histories.map((history) => startOf(history).workflowType?.name))).toEqual(
    Object.keys(workflows).sort(),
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
