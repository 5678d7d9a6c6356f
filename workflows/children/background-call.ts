import { CancellationScope, defineSignal, setHandler, workflowInfo } from "@temporalio/workflow";
import { hashOf } from "../../core/base/hash.ts";
import type { Outcome } from "../../core/journal/outcome.ts";
import { endOf } from "../../core/views/audit-facts.ts";
import { AUDIT_VERSION } from "../../core/wire/audit.ts";
import type { CallStart } from "../../core/wire/children.ts";
import { INNER_VERSION } from "../../core/wire/conversation.ts";
import { deliverFacts } from "../audit/writer.ts";
import { executeStandalone, reconcileStandalone } from "../calls/attempts.ts";
import { prepareStandalone } from "../calls/task.ts";
import { reportToClaim } from "../claims/notes.ts";
import { requireFormat } from "../errors.ts";
import { executeForeign, type ForeignEnd } from "../foreign/call.ts";
import { signalTo } from "./signals.ts";

/** One call's attempts, apart from its conversation, which is then free to go on and to roll over. */
export async function outlastCall({ version, task, tool, graceMs, audit }: CallStart): Promise<Outcome["status"]> {
  requireFormat(version, INNER_VERSION);
  const prepared = prepareStandalone(tool, task, graceMs);
  CancellationScope.current().cancelRequested.catch(() => {
    prepared.turn.cancelled = true;
  });
  setHandler(defineSignal("ping"), () => {});

  const ran: ForeignEnd = await (tool.runs?.in === "foreign"
    ? executeForeign(prepared, tool.runs)
    : executeStandalone(prepared));
  const asks = ran.outcome.status === "unknown" && tool.reconciles && !prepared.turn.cancelled;
  const found = asks ? await reconcileStandalone(prepared) : undefined;
  const believed = found?.reconciled ? { ...ran.outcome, error: undefined, ...found.outcome } : ran.outcome;
  const outcome = ran.holds ? await reportToClaim(prepared, ran.holds, believed, task.input) : believed;

  const { workflowId } = workflowInfo();
  const report = {
    workflowId,
    outcome,
    unsettled: tool.effect === "once" && ran.mark !== undefined && outcome.status !== "ok",
    holds: ran.holds,
  };
  // A conversation that was terminated cannot put the outcome in the audit.
  const toAudit = async (): Promise<void> => {
    if (!audit) return;
    const { turn, callId, input, audit: { approver, requestId } = {} } = task;
    const call = { turn, callId, tool: tool.name, input, approver, requestId, ...endOf(outcome) };
    const fact = { id: hashOf(workflowInfo().runId), kind: "call", at: new Date().toISOString(), ...call } as const;
    await deliverFacts({ version: AUDIT_VERSION, scope: audit, facts: [fact] });
  };
  await CancellationScope.nonCancellable(() => signalTo(task.home.workflowId, "report", report).catch(toAudit));
  if (ran.awaitLate) await ran.awaitLate();
  return outcome.status;
}
