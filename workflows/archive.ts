import { defineSignal, setHandler, sleep } from "@temporalio/workflow";
import { type ArchiveStart, PART_SIGNAL } from "../core/archive.ts";
import { toMs } from "../core/duration.ts";
import { runActivity } from "./activities.ts";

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
