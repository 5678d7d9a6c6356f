import { AsyncResource } from "node:async_hooks";
import { setTimeout as delay } from "node:timers/promises";
import { Context } from "@temporalio/activity";
import { Deadline } from "../../core/base/abort.ts";
import type { ElicitReply, HeldQuestion } from "../../core/wire/paused.ts";
import type { Call } from "../../tools/call.ts";
import { currentRun, describeRun, queryRun, withDeadline } from "../workflow.ts";

const PAUSE_MS = { first: 100, factor: 1.2, longest: 1000 };

/**
 * An attempt's `ask`. A question stays open when only the attempt ends, since the next one may ask it again. It is
 * called from the MCP connection's handlers, which run outside this activity's context.
 */
export function askerIn(signal: AbortSignal): Call["ask"] {
  return AsyncResource.bind(async (held: HeldQuestion, withdrawn?: AbortSignal) => {
    await signalQuestion(held);
    try {
      return await new Deadline(signal, withdrawn).run((either) => replyTo(held, either));
    } catch (error) {
      if (!signal.aborted) await signalQuestion({ callId: held.callId, key: held.key });
      throw error;
    }
  });
}

async function signalQuestion(held: HeldQuestion): Promise<void> {
  const { client } = Context.current();
  const { workflowId, runId } = currentRun();
  await withDeadline(() => client.workflow.getHandle(workflowId, runId).signal("elicit", held));
}

/** Waits for the reply. Temporal Cloud bills a query, so there is one only when the run's history has grown. */
async function replyTo({ callId, key }: HeldQuestion, signal: AbortSignal): Promise<ElicitReply> {
  let seen: string | undefined;
  for (let ms = PAUSE_MS.first; ; ms = Math.min(ms * PAUSE_MS.factor, PAUSE_MS.longest)) {
    await delay(ms, undefined, { signal });
    try {
      const length = String((await describeRun(currentRun()))?.historyLength);
      const reply = length === seen ? undefined : await queryRun("elicited", { callId, key });
      if (reply) return reply;
      seen = length;
    } catch {
      // Temporal is away. If that lasts, the attempt is given up, which aborts the signal.
    }
  }
}
