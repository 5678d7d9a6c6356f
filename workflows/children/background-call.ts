import { CancellationScope, defineSignal, setHandler, workflowInfo } from "@temporalio/workflow";
import { hashOf } from "../../core/base/hash.ts";
import type { Outcome } from "../../core/journal/outcome.ts";
import { endOf } from "../../core/views/audit-facts.ts";
import { AUDIT_VERSION } from "../../core/wire/audit.ts";
import type { CallStart } from "../../core/wire/children.ts";
import { FORMAT_VERSION } from "../../core/wire/conversation.ts";
import { deliverFacts } from "../audit/writer.ts";
import { type Ended, runJob } from "../calls/attempts.ts";
import type { Job } from "../calls/job.ts";
import { reportToClaim } from "../claims/notes.ts";
import { signalTo } from "./outbox.ts";

/** One call's attempts, apart from its conversation, which is then free to go on and to roll over. */
export async function outlastCall({ version, task, tool, graceMs, audit }: CallStart): Promise<Outcome["status"]> {
  // This fails only the task, so the call waits for a newer worker.
  if (version !== FORMAT_VERSION) throw new Error(`For format ${version}, upgrade Outlast.`);
  const job: Job = { tool, graceMs, task: () => task, turn: {} };
  CancellationScope.current().cancelRequested.catch(() => {
    job.turn.cancelled = true;
  });
  setHandler(defineSignal("ping"), () => {});

  // The conversation has had any approval, and an approved call is never sent back for one.
  const approval = { input: task.input };
  const ran = (await runJob(job, { approval })) as Ended;
  const asks = ran.outcome.status === "unknown" && tool.reconciles && !job.turn.cancelled;
  const found = asks ? ((await runJob(job, { approval, mode: "reconcile" })) as Ended) : undefined;
  const believed = found?.reconciled ? { ...ran.outcome, error: undefined, ...found.outcome } : ran.outcome;
  const outcome = ran.holds ? await reportToClaim(job, ran.holds, believed, task.input) : believed;

  const { workflowId } = workflowInfo();
  const report = {
    workflowId,
    outcome,
    unsettled: tool.effect === "once" && ran.mark !== undefined && outcome.status !== "ok",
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
  return outcome.status;
}
