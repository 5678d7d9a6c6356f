// Temporal deletes a closed run after the namespace's retention, so a rollover first saves what only that run holds.
import {
  CancellationScope,
  defineSignal,
  getExternalWorkflowHandle,
  log,
  patched,
  setHandler,
  sleep,
  workflowInfo,
} from "@temporalio/workflow";
import { nameOf } from "../../core/base/actor.ts";
import { toMs } from "../../core/base/time.ts";
import { isHandedBack, type TemporalArchiveTask } from "../../core/wire/activities.ts";
import { type ArchiveStart, archiveIdsBefore, NEXT_SIGNAL, PART_SIGNAL } from "../../core/wire/archive.ts";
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

/** A check costs two Actions, so the newest archive makes it for all. The others' is in case that one was stopped. */
const CHECK_EVERY = { newest: "30d", other: "365d" } as const;

/**
 * Keeps old entries of a journal past Temporal's retention, by staying open for as long as their conversation does.
 * The entries are its signals, which readers take from its history.
 */
export async function outlastArchive({ workflowId, checkAfterMs }: ArchiveStart): Promise<void> {
  setHandler(defineSignal(PART_SIGNAL), () => {});
  let place: keyof typeof CHECK_EVERY = "newest";
  setHandler(defineSignal(NEXT_SIGNAL), () => {
    place = "other";
  });
  const [previous] = archiveIdsBefore(workflowInfo().workflowId);
  const checksForEarlier = previous !== undefined && patched("archives-share-check");
  if (checksForEarlier) await isDelivered(getExternalWorkflowHandle(previous).signal(NEXT_SIGNAL));

  for (let ms = checkAfterMs; ; ms = toMs(CHECK_EVERY[place])) {
    await sleep(ms, { summary: "keeps old parts of a transcript" });
    const options = { startToCloseTimeout: "1m", retry: { maximumAttempts: 3 } } as const;
    if ((await runActivity("outlast.isGone", { workflowId }, options).catch(() => false)) === true) break;
  }
  if (checksForEarlier) await cancelEarlierArchives();
}

/** It stops at a gap, where storage has the entries. The archive before a gap checks for itself. */
async function cancelEarlierArchives(): Promise<void> {
  for (const id of archiveIdsBefore(workflowInfo().workflowId)) {
    if (!(await isDelivered(getExternalWorkflowHandle(id).cancel()))) return;
  }
}

function isDelivered(sending: Promise<void>): Promise<boolean> {
  return sending.then(
    () => true,
    () => false,
  );
}
