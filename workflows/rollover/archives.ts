// Temporal deletes a closed run after the namespace's retention, so a rollover first saves what only that run holds.
import { CancellationScope, defineSignal, log, setHandler, sleep } from "@temporalio/workflow";
import { nameOf } from "../../core/base/actor.ts";
import { toMs } from "../../core/base/time.ts";
import { isHandedBack, type TemporalArchiveTask } from "../../core/wire/activities.ts";
import { type ArchiveStart, PART_SIGNAL } from "../../core/wire/archive.ts";
import { activityFailure, offerActivity, runActivity } from "../activities.ts";
import { actorOf, type Conversation, type ConversationView, firstRunIdOf, type State } from "../state.ts";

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
    skipStorage(state);
  }
}

/** This run's entries are not in storage, so storage no longer has an unbroken stretch up to the next run. */
export function skipStorage(state: State): void {
  state.storedFrom = undefined;
}

/** The entries that neither the next run nor storage will have. */
export function unarchived({
  state: { storedFrom = Infinity },
  journal,
}: ConversationView): TemporalArchiveTask["ranges"] {
  const ranges = journal.leaving().map(({ from, to }) => ({ from, to: Math.min(to, storedFrom - 1) }));
  return ranges.filter(({ from, to }) => from <= to);
}

/** It needs only Temporal and a worker, as every step does, so it is tried until it works. */
export async function archiveInTemporal(conversation: ConversationView): Promise<void> {
  const actor = nameOf(actorOf(conversation));
  const task = { ranges: unarchived(conversation), firstRunId: firstRunIdOf(conversation), actor };
  const graceMs = conversation.journal.spec?.deployGraceMs;
  const options = { graceMs, startToCloseTimeout: "10m", retry: { maximumInterval: "1m" } } as const;
  await CancellationScope.nonCancellable(async () => {
    while (isHandedBack(await offerActivity("outlast.archiveInTemporal", task, options)))
      log.warn("No worker has taken the archive of this run's journal yet.");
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
