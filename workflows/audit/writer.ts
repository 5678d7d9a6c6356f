import { WorkflowExecutionAlreadyStartedError } from "@temporalio/common";
import { log, patched, startChild, uuid4 } from "@temporalio/workflow";
import { hashOf } from "../../core/base/hash.ts";
import { jsonBytes } from "../../core/base/json.ts";
import { SIZES } from "../../core/base/sizes.ts";
import { AUDIT_WORKFLOW_TYPE, type AuditBatch, type AuditFact } from "../../core/wire/audit.ts";
import { activityFailure, runActivity } from "../activities.ts";

const BRIEFLY = { startToCloseTimeout: "1m", retry: { maximumAttempts: 3, initialInterval: "100ms" } } as const;
/** The only retry without an end, since giving up would lose records. */
const FOR_EVER = { startToCloseTimeout: "1m", retry: { initialInterval: "500ms", maximumInterval: "1m" } } as const;

/** Writes the facts, or else leaves them with audit writers, so that a store that is down holds no conversation up. */
export async function deliverFacts(batch: AuditBatch): Promise<void> {
  let isDown = false;
  for (const facts of pagesOf(batch.facts)) {
    isDown ||= !(await write({ ...batch, facts }));
    if (isDown) await startAuditWriter({ ...batch, facts });
  }
}

/** An audit writer: it keeps trying to write records that its conversation could not, even after that has ended. */
export async function outlastAudit(batch: AuditBatch): Promise<void> {
  await runActivity("outlast.audit", batch, FOR_EVER);
}

async function write(batch: AuditBatch): Promise<boolean> {
  try {
    await runActivity("outlast.audit", batch, BRIEFLY);
    return true;
  } catch (error) {
    log.warn(`Audit records wait in an ${AUDIT_WORKFLOW_TYPE} workflow: ${activityFailure(error).message}`);
    return false;
  }
}

async function startAuditWriter(batch: AuditBatch): Promise<void> {
  // A hash of the records would let what they hold be guessed.
  const name = patched("random-courier-id") ? uuid4() : hashOf(batch.facts.map(({ id }) => id));
  await startChild(AUDIT_WORKFLOW_TYPE, {
    // No agent's name has a colon, so this is no conversation's id.
    workflowId: `outlast:audit/${name}`,
    args: [batch],
    parentClosePolicy: "ABANDON",
    cancellationType: "ABANDON",
  }).catch((error: unknown) => {
    // After a reset, an audit writer may have these very records already.
    if (!(error instanceof WorkflowExecutionAlreadyStartedError)) throw error;
  });
}

function pagesOf(facts: AuditFact[]): AuditFact[][] {
  const pages: AuditFact[][] = [];
  let left = 0;
  for (const fact of facts) {
    const bytes = jsonBytes(fact);
    if (bytes > left) {
      pages.push([]);
      left = SIZES.page;
    }
    pages.at(-1)?.push(fact);
    left -= bytes;
  }
  return pages;
}
