import type { temporal } from "@temporalio/proto";
import { FILLER_MEMO_KEY } from "../../core/wire/conversation.ts";
import { isNotFound } from "../../temporal/grpc.ts";
import type { Address } from "./link.ts";
import { LONG_POLL_MS, retrying, rpc, sleep } from "./rpc.ts";
import { describe, isOpen } from "./runs.ts";

type HistoryEvent = temporal.api.history.v1.IHistoryEvent;

const MISSING_PAUSE_MS = 200;
/** A pause between polls lasts this share of the time since the last milestone, up to a limit. */
const POLL_PAUSE = { share: 0.05, longestMs: 1000 };
/** A page this long may have more behind it. */
const LONG_PAGE = 256;

/** Long-polls a conversation's history, across its runs, only to learn when asking the workflow is worthwhile. */
export class Watcher {
  /** Counts completed workflow tasks. After each, the journal may have grown. */
  readonly tasks = new Changes();
  /** Counts memo changes and run ends. After each, a turn or the conversation may have ended. */
  readonly milestones = new Changes();
  /** The last run, once it has closed. One that was terminated or cancelled has no result. */
  closed: { runId: string; hasResult: boolean } | undefined;
  #failure: { error: unknown } | undefined;
  #milestoneAt = performance.now();
  readonly #address: Address;
  readonly #isFollowed: () => boolean;

  constructor(address: Address, { signal, isFollowed }: { signal: AbortSignal; isFollowed: () => boolean }) {
    this.#address = address;
    this.#isFollowed = isFollowed;
    this.#watch(signal).catch((error: unknown) => {
      this.#failure = { error };
      this.#notifyAll();
    });
  }

  async wait(changes: Changes, count: number, signal: AbortSignal): Promise<void> {
    if (!this.#failure) await changes.after(count, signal);
    if (this.#failure) throw this.#failure.error;
  }

  async #watch(signal: AbortSignal): Promise<void> {
    const { session, workflowId } = this.#address;
    let token = session.watched.get(workflowId);
    while (!this.closed) {
      const page = await retrying(signal, () => this.#poll(token, signal)).catch((error: unknown) => {
        // The page token's run may be gone, through retention or a reset. Then start again with no token.
        if (signal.aborted || (!token && !isNotFound(error))) throw error;
      });
      if (!page && !token) await sleep(MISSING_PAUSE_MS, signal);
      else if (!page) this.#notifyAll();
      token = page?.nextPageToken?.length ? Uint8Array.from(page.nextPageToken) : undefined;
      session.watched.set(workflowId, token);
      const events = page?.history?.events ?? [];
      if (page && !token) await this.#runClosed(events.at(-1), signal);
      if (events.some((event) => event.workflowTaskCompletedEventAttributes)) this.tasks.notify();
      if (events.some(isMilestone)) this.#notifyMilestone();
      else await this.#pause(events, signal);
    }
  }

  /**
   * Each step would wake the poll four times, which costs about as much as the step. A caller that only waits for the
   * turn's end can read them in batches. It never pauses during a workflow task, which may be the turn's last.
   */
  async #pause(events: HistoryEvent[], signal: AbortSignal): Promise<void> {
    const last = events.at(-1);
    const isInTask = last?.workflowTaskScheduledEventAttributes || last?.workflowTaskStartedEventAttributes;
    if (!last || isInTask || events.length >= LONG_PAGE || this.closed || this.#isFollowed()) return;
    await sleep(Math.min((performance.now() - this.#milestoneAt) * POLL_PAUSE.share, POLL_PAUSE.longestMs), signal);
  }

  #notifyMilestone(): void {
    this.#milestoneAt = performance.now();
    this.milestones.notify();
  }

  #poll(
    nextPageToken: Uint8Array | undefined,
    signal: AbortSignal,
  ): Promise<temporal.api.workflowservice.v1.IGetWorkflowExecutionHistoryResponse> {
    const { session, workflowId } = this.#address;
    const { namespace } = session.settings;
    const poll = { namespace, execution: { workflowId }, nextPageToken, waitNewEvent: true, skipArchival: true };
    return rpc(session, signal, () => session.temporal.workflowService.getWorkflowExecutionHistory(poll), LONG_POLL_MS);
  }

  async #runClosed(last: HistoryEvent | undefined, signal: AbortSignal): Promise<void> {
    if (!last?.workflowExecutionContinuedAsNewEventAttributes) {
      // However the run closed, a reset may have put a newer one in its place.
      const run = await describe(this.#address, signal);
      const hasResult = run.status.name === "COMPLETED" || run.status.name === "FAILED";
      if (!isOpen(run)) this.closed = { runId: run.runId, hasResult };
    }
    this.#notifyAll();
  }

  #notifyAll(): void {
    this.tasks.notify();
    this.#notifyMilestone();
  }
}

/** Watching begins at the newest run, so a turn may have ended in an earlier one that was never watched. */
function isMilestone(event: HistoryEvent): boolean {
  const followsRun = event.workflowExecutionStartedEventAttributes?.continuedExecutionRunId;
  const memo = event.workflowPropertiesModifiedEventAttributes?.upsertedMemo?.fields;
  return Boolean((memo && !memo[FILLER_MEMO_KEY]) || followsRun);
}

/** Counts changes. Read `count`, look at the state, then wait with that count, and no change slips in between. */
export class Changes {
  count = 0;
  readonly #waiting = new Set<() => void>();

  notify(): void {
    this.count += 1;
    for (const wake of this.#waiting) wake();
  }

  async after(count: number, signal: AbortSignal): Promise<void> {
    signal.throwIfAborted();
    if (this.count > count) return;
    await new Promise<void>((resolve) => {
      const wake = (): void => {
        this.#waiting.delete(wake);
        signal.removeEventListener("abort", wake);
        resolve();
      };
      this.#waiting.add(wake);
      signal.addEventListener("abort", wake);
    });
    signal.throwIfAborted();
  }
}
