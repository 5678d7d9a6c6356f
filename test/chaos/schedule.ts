import { setTimeout as delay } from "node:timers/promises";
import type { Arena } from "./arena.ts";
import type { Crowd } from "./crowd.ts";
import { idsOf, persist } from "./persist.ts";
import { answerTo, SCHEDULED, scriptFor } from "./script.ts";
import { witnessUnattended } from "./witness.ts";

const NAME = "tick";

/** Keeps a schedule going until `work` ends, and then hands each of its runs to the checks. */
export async function runScheduleDuring(arena: Arena, crowd: Crowd, work: Promise<unknown>): Promise<void> {
  const client = arena.clients[0]!;
  const message = JSON.stringify(scriptFor(SCHEDULED, { steps: [[["pay"], ["put"]]] }, arena));
  const schedule = { agent: "clerk", cron: "*/8 * * * * *", message };
  await Promise.all([persist(arena, () => client.schedules.set(NAME, schedule)), work]);
  await persist(arena, () => client.schedules.pause(NAME));

  const { runs, skipped } = (await persist(arena, () => client.schedules.get(NAME)))!;
  if (skipped.missed > 0) arena.breach(`a schedule misses no time: it missed ${skipped.missed}`);
  let ids: string[] = [];
  // Temporal's list lags by a moment.
  for (; ids.length < runs; await delay(250, undefined, { signal: arena.signal })) {
    ids = await idsOf(arena, "WorkflowId STARTS_WITH 'clerk/'");
  }
  await Promise.all(ids.map((workflowId) => crowd.admit(workflowId, () => witnessRun(arena, workflowId))));
}

async function witnessRun(arena: Arena, workflowId: string) {
  const turn = arena.clients[0]!.conversationOf(workflowId).turn("run");
  const outcome = await turn.answer().catch((error) => error);
  const expected = answerTo(`run${Date.parse(workflowId.slice(-"2031-05-04T09:00:00Z".length))}`);
  return { ...(await witnessUnattended(arena, workflowId)), messages: [{ id: "run", expected, outcome }] };
}
