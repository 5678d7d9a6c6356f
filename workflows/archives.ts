// Temporal deletes a closed run after the namespace's retention, so a rollover first saves what only that run holds.
import { CancellationScope, defineSignal, log, setHandler, sleep } from "@temporalio/workflow";
import { nameOf } from "../core/base/actor.ts";
import { toMs } from "../core/base/time.ts";
import { isHandedBack, type TemporalArchiveTask } from "../core/wire/activities.ts";
import { type ArchiveStart, PART_SIGNAL } from "../core/wire/archive.ts";
import { runActivity, untilTaken } from "./activities.ts";
import { actorOf, type Conversation, firstRunIdOf } from "./state.ts";
import { FIRST_GRACE_MS } from "./step/agent.ts";
import { activityFailure } from "./step/stop.ts";

/** Copies this run's own entries, up to `to`. If storage is down, Temporal keeps them instead, once they are compacted. */
export async function archiveInStorage(conversation: Conversation, to: number): Promise<void> {
  const { state, journal } = conversation;
  const task = { from: journal.from, to, earlier: journal.earlier, actor: nameOf(actorOf(conversation)) };
  const options = { startToCloseTimeout: "2m", retry: { maximumAttempts: 3 } } as const;
  try {
    await CancellationScope.nonCancellable(() => runActivity("outlast.archive", task, options));
    state.storedFrom ??= journal.from;
  } catch (error) {
    log.warn(`This run's journal is not archived in storage: ${activityFailure(error).message}`);
    state.storedFrom = undefined;
  }
}

/** The entries that neither the next run nor storage will have. */
export function unarchived({ state: { storedFrom = Infinity }, journal }: Conversation): TemporalArchiveTask["ranges"] {
  const ranges = journal.leaving().map(({ from, to }) => ({ from, to: Math.min(to, storedFrom - 1) }));
  return ranges.filter(({ from, to }) => from <= to);
}

/** It needs only Temporal and a worker, as every step does, so it is tried until it works. */
export async function archiveInTemporal(conversation: Conversation): Promise<void> {
  const actor = nameOf(actorOf(conversation));
  const task = { ranges: unarchived(conversation), firstRunId: firstRunIdOf(conversation), actor };
  const options = { startToCloseTimeout: "10m", retry: { maximumInterval: "1m" } } as const;
  const graceMs = conversation.journal.spec?.deployGraceMs ?? FIRST_GRACE_MS;
  const offer = (): ReturnType<typeof untilTaken<{ archived: true }>> =>
    untilTaken(graceMs, (eager) => runActivity("outlast.archiveInTemporal", task, { ...options, ...eager }));
  await CancellationScope.nonCancellable(async () => {
    while (isHandedBack(await offer())) log.warn("No worker has taken the archive of this run's journal yet.");
  });
}

const CHECK_EVERY = "30d";

/**
 * Keeps old entries of a journal past Temporal's retention, by staying open for as long as their conversation does.
 * The entries are its signals, which readers take from its history.
 */
export async function outlastArchive({ workflowId, checkAfterMs }: ArchiveStart): Promise<void> {
  setHandler(defineSignal(PART_SIGNAL), () => {});
  for (let ms = checkAfterMs; ; ms = toMs(CHECK_EVERY)) {
    await sleep(ms, { summary: "keeps old parts of a transcript" });
    const options = { startToCloseTimeout: "1m", retry: { maximumAttempts: 3 } } as const;
    if ((await runActivity("outlast.isGone", { workflowId }, options).catch(() => false)) === true) return;
  }
}
