// A record is a small value that Temporal keeps for good, in a workflow whose start is put off for a century.
// That workflow stays open, so retention never removes it, and it has no code, so no worker is needed.
// The value is stored as the identity of the start, which holds 1,000 bytes. A payload would have to be unencrypted.

import { randomUUID } from "node:crypto";
import type { WorkflowService } from "@temporalio/client";
import { msToTs } from "@temporalio/common";
import proto from "@temporalio/proto";
import { OutlastError } from "../core/base/errors.ts";
import { FORMAT_VERSION } from "../core/wire/conversation.ts";
import { GRPC, grpcCodeOf } from "./grpc.ts";

export interface RecordName {
  namespace: string;
  kind: keyof typeof WORKFLOW_TYPES;
  name: string;
}

const WORKFLOW_TYPES = { storage: "outlastStorage", encryption: "outlastEncryption" } as const;
const NEVER = "36500 days";
const { WORKFLOW_ID_CONFLICT_POLICY_FAIL, WORKFLOW_ID_CONFLICT_POLICY_TERMINATE_EXISTING } =
  proto.temporal.api.enums.v1.WorkflowIdConflictPolicy;

/** A record that an operator has terminated still counts, until retention removes it. */
export async function readRecord<T extends object>(
  service: WorkflowService,
  record: RecordName,
): Promise<T | undefined> {
  const execution = { workflowId: idOf(record) };
  const request = { namespace: record.namespace, execution, maximumPageSize: 1, skipArchival: true };
  const found = await service.getWorkflowExecutionHistory(request).catch(ignoring(GRPC.notFound));
  const text = found?.history?.events?.[0]?.workflowExecutionStartedEventAttributes?.identity;
  if (!text) return undefined;
  const { version, ...value } = JSON.parse(text) as { version: number };
  if (version === FORMAT_VERSION) return value as T;
  throw new OutlastError(`${idOf(record)} has format ${version}. Upgrade Outlast to read it.`);
}

/** Does nothing if there is one already. */
export async function createRecord(service: WorkflowService, record: RecordName, value: object): Promise<void> {
  await start(service, record, { value, policy: WORKFLOW_ID_CONFLICT_POLICY_FAIL }).catch(ignoring(GRPC.alreadyExists));
}

/** Temporal takes one replacement a second, and tells the others to try again. */
export function replaceRecord(service: WorkflowService, record: RecordName, value: object): Promise<void> {
  return start(service, record, { value, policy: WORKFLOW_ID_CONFLICT_POLICY_TERMINATE_EXISTING });
}

/** No agent's name has a colon, so this is never a conversation's id. */
function idOf({ kind, name }: RecordName): string {
  return `outlast:${kind}/${name}`;
}

async function start(
  service: WorkflowService,
  record: RecordName,
  { value, policy }: { value: object; policy: number },
): Promise<void> {
  await service.startWorkflowExecution({
    namespace: record.namespace,
    workflowId: idOf(record),
    workflowType: { name: WORKFLOW_TYPES[record.kind] },
    // No worker polls this queue, so a stray signal cannot make one try to run it.
    taskQueue: { name: WORKFLOW_TYPES[record.kind] },
    requestId: randomUUID(),
    workflowIdConflictPolicy: policy,
    workflowStartDelay: msToTs(NEVER),
    identity: JSON.stringify({ version: FORMAT_VERSION, ...value }),
  });
}

function ignoring(code: number): (error: unknown) => undefined {
  return (error) => {
    if (grpcCodeOf(error) !== code) throw error;
  };
}
