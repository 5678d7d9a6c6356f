import type { WorkflowService } from "@temporalio/client";
import type { DataConverter, Payload, SerializationContext } from "@temporalio/common";
import { KeyError } from "../core/base/errors.ts";
import { hashText } from "../core/base/hash.ts";
import { MEMO_KEY, WORKFLOW_TYPE } from "../core/wire/conversation.ts";
import { keyIdOf } from "../encryption/cipher.ts";
import { needsCodec } from "../encryption/codec.ts";
import { idOf, type Keyring } from "../encryption/keyring.ts";
import type { Policy } from "../encryption/policy.ts";
import { createRecord, type RecordName, readRecord, replaceRecord } from "./records.ts";

/** How many keys fit in a record. The first keys are the newest. */
export const RECORDED_KEYS = 16;
/** A longer task queue name is hashed, since it becomes part of a workflow id. */
const LONGEST_NAME = 200;
/** A conversation has no memo until a worker has run it, so more than one is listed. */
const SAMPLED = 20;

/** A task queue's policy, as Temporal keeps it. A task queue that has never been encrypted has no record. */
export class PolicyRecord {
  readonly #service: WorkflowService;
  readonly #taskQueue: string;
  readonly #name: RecordName;

  constructor(service: WorkflowService, { namespace, taskQueue }: { namespace: string; taskQueue: string }) {
    this.#service = service;
    this.#taskQueue = taskQueue;
    this.#name = {
      namespace,
      kind: "encryption",
      name: taskQueue.length > LONGEST_NAME ? hashText(taskQueue) : taskQueue,
    };
  }

  read(): Promise<Policy | undefined> {
    return readRecord(this.#service, this.#name);
  }

  /** Gives the policy that is now recorded, which is another process's if that one came first. */
  async create(policy: Policy): Promise<Policy> {
    await createRecord(this.#service, this.#name, shortened(policy));
    return (await this.read()) ?? policy;
  }

  replace(policy: Policy): Promise<void> {
    return replaceRecord(this.#service, this.#name, shortened(policy));
  }

  /**
   * Stands in for a missing record, since Outlast has not always kept one: the policy that the newest conversation was
   * written under. Undefined if there is no conversation.
   */
  async infer(stores: { keyring: Keyring; dataConverter: DataConverter }): Promise<Policy | undefined> {
    const query = `WorkflowType = "${WORKFLOW_TYPE}" AND TaskQueue = ${JSON.stringify(this.#taskQueue)}`;
    const request = { namespace: this.#name.namespace, query, pageSize: SAMPLED };
    const { executions } = await this.#service.listWorkflowExecutions(request);
    const newest = executions.find((execution) => execution.memo?.fields?.[MEMO_KEY]);
    const memo = newest?.memo?.fields?.[MEMO_KEY];
    if (!memo) return undefined;
    const id = keyIdOf(memo.data ?? new Uint8Array());
    if (id === undefined) return { mode: "off", opens: [], hasCodec: needsCodec(memo) };
    const own = stores.keyring.opens.find((each) => idOf(each) === id);
    const workflowId = newest?.execution?.workflowId ?? "";
    const context = { type: "workflow", namespace: this.#name.namespace, workflowId } as const;
    const key = own && (await canOpen(stores.dataConverter, memo, context)) ? own : `${id}.unknown`;
    return { mode: "on", key, opens: [key] };
  }
}

function shortened({ mode, key, opens }: Policy): Policy {
  return { mode, key, opens: opens.slice(0, RECORDED_KEYS) };
}

async function canOpen(
  { payloadCodecs }: DataConverter,
  payload: Payload,
  context: SerializationContext,
): Promise<boolean> {
  try {
    await payloadCodecs?.[0]?.decode([payload], context);
    return true;
  } catch (error) {
    if (error instanceof KeyError) return false;
    throw error;
  }
}
