import type { temporal } from "@temporalio/proto";
import { Changes } from "./changes.ts";
import { isNotFound } from "./failures.ts";
import type { Address } from "./link.ts";
import { patiently, rpc, sleep } from "./rpc.ts";

type HistoryEvent = temporal.api.history.v1.IHistoryEvent;

/** The server answers a long poll within 20 s, with news or without. */
const POLL_MS = 40_000;
const MISSING_PAUSE_MS = 200;

/** Long-polls a conversation's history, across its runs, only to learn when asking the workflow is worthwhile. */
export class Watcher {
  /** The journal may have grown. */
  readonly tasks = new Changes();
  /** A turn may have ended, or the conversation. */
  readonly milestones = new Changes();
  closed: "completed" | "stopped" | undefined;
  #failure: { error: unknown } | undefined;
  readonly #address: Address;

  constructor(address: Address, signal: AbortSignal) {
    this.#address = address;
    this.#watch(signal).catch((error: unknown) => {
      this.#failure = { error };
      this.#noteAll();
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
      const page = await patiently(signal, () => this.#poll(token, signal)).catch((error: unknown) => {
        // A token outlives its run when retention or a reset has taken that away.
        if (signal.aborted || (!token && !isNotFound(error))) throw error;
      });
      if (!page && !token) await sleep(MISSING_PAUSE_MS, signal);
      else if (!page) this.#noteAll();
      token = page?.nextPageToken?.length ? Uint8Array.from(page.nextPageToken) : undefined;
      session.watched.set(workflowId, token);
      const events = page?.history?.events ?? [];
      if (page && !token) await this.#runClosed(events.at(-1), signal);
      if (events.some((event) => event.workflowTaskCompletedEventAttributes)) this.tasks.note();
      if (events.some(isMilestone)) this.milestones.note();
    }
  }

  #poll(
    nextPageToken: Uint8Array | undefined,
    signal: AbortSignal,
  ): Promise<temporal.api.workflowservice.v1.IGetWorkflowExecutionHistoryResponse> {
    const { session, workflowId } = this.#address;
    const { namespace } = session.settings;
    const poll = { namespace, execution: { workflowId }, nextPageToken, waitNewEvent: true, skipArchival: true };
    return rpc(session, signal, () => session.temporal.workflowService.getWorkflowExecutionHistory(poll), POLL_MS);
  }

  async #runClosed(last: HistoryEvent | undefined, signal: AbortSignal): Promise<void> {
    const { session, workflowId } = this.#address;
    if (!last?.workflowExecutionContinuedAsNewEventAttributes) {
      // However the run closed, a reset may have put a newer one in its place.
      const describe = () => session.temporal.workflow.getHandle(workflowId).describe();
      const { status } = await patiently(signal, () => rpc(session, signal, describe));
      const goesOn = status.name === "RUNNING" || status.name === "CONTINUED_AS_NEW";
      if (!goesOn) this.closed = status.name === "COMPLETED" ? "completed" : "stopped";
    }
    this.#noteAll();
  }

  #noteAll(): void {
    this.tasks.note();
    this.milestones.note();
  }
}

/** Watching begins at the newest run, so a turn may have ended in an earlier one that was never watched. */
function isMilestone(event: HistoryEvent): boolean {
  const followsRun = event.workflowExecutionStartedEventAttributes?.continuedExecutionRunId;
  return Boolean(event.workflowPropertiesModifiedEventAttributes || followsRun);
}
