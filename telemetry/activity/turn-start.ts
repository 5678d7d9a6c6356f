import type { Info } from "@temporalio/activity";
import { type AgentResult, type AgentTask, isHandedBack } from "../../core/wire/activities.ts";
import { parseTraceparent, type TurnTag, traceparentOf } from "../../core/wire/telemetry.ts";
import type { Place } from "../conventions.ts";
import { belowTurn, inSpan, isTracing, safely, startSpan } from "../spans.ts";

/**
 * Resolves the agent, and adds the turn's tag to the result, which records it. A turn whose caller has no span gets
 * this one above it: so the sampler decides once, and every worker that joins the turn abides by that.
 */
export async function observeTurnStart(
  { task, info, place }: { task: AgentTask; info: Info; place: Place },
  run: () => Promise<AgentResult>,
): Promise<AgentResult> {
  const caller = task.telemetry?.trace;
  const start = () => startSpan(`start_turn ${task.agent}`, place, belowTurn(caller, place));
  // A local activity only looks the agent up, and may leave the work to an ordinary one.
  const span = info.isLocal ? undefined : start();
  const result = await inSpan(span, run);
  if (isHandedBack(result) || result.needsIo) return result;
  if (!isTracing()) return { ...result, telemetry: {} };
  if (parseTraceparent(caller)) return { ...result, telemetry: { trace: caller } };

  const root = span ?? start();
  if (!span) safely(() => root?.end());
  const telemetry: TurnTag = { trace: root && traceparentOf(root.spanContext()) };
  return { ...result, telemetry };
}
