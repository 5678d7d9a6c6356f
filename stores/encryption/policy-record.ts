import { randomUUID } from "node:crypto";
import type { WorkflowService } from "@temporalio/client";
import { type DataConverter, msToTs, type Payload } from "@temporalio/common";
import proto from "@temporalio/proto";
import { OutlastError } from "../../core/errors.ts";
import { hashText } from "../../core/hash.ts";
import { KeyError } from "../../core/key-error.ts";
import { FORMAT_VERSION, MEMO_KEY, WORKFLOW_TYPE } from "../../core/wire.ts";
import { keyIdOf } from "./cipher.ts";
import { idOf, type Keyring } from "./keyring.ts";
import type { Policy } from "./policy.ts";

const RECORD_TYPE = "outlastEncryption";
/** No agent's name has a colon, so no conversation's id starts so. */
const ID_PREFIX = "outlast:encryption/";
const LONGEST_NAME = 200;
/** An identity has at most 1,000 bytes. The first keys are the newest. */
export const RECORDED_KEYS = 16;
const NEVER = "36500 days";
const GRPC = { notFound: 5, alreadyExists: 6 };
/** A conversation has no memo until a worker has run it, so more than one is listed. */
const SAMPLED = 20;
const { WORKFLOW_ID_CONFLICT_POLICY_FAIL, WORKFLOW_ID_CONFLICT_POLICY_TERMINATE_EXISTING } =
  proto.temporal.api.enums.v1.WorkflowIdConflictPolicy;

/**
 * Keeps a task queue's policy in Temporal, in a workflow whose start is put off for a century. It stays open, so
 * retention never removes it, and it has no code, so no worker is needed to read or write it. The policy is the identity
 * of its starter, and not a payload, so "every payload is encrypted" needs no exception. A task queue that has never
 * been encrypted has no record.
 */
export class PolicyRecord {
  readonly #service: WorkflowService;
  readonly #namespace: string;
  readonly #taskQueue: string;
  readonly #workflowId: string;

  constructor(service: WorkflowService, { namespace, taskQueue }: { namespace: string; taskQueue: string }) {
    this.#service = service;
    this.#namespace = namespace;
    this.#taskQueue = taskQueue;
    this.#workflowId = ID_PREFIX + (taskQueue.length > LONGEST_NAME ? hashText(taskQueue) : taskQueue);
  }

  /** A record that an operator has terminated still counts, until retention removes it. */
  async read(): Promise<Policy | undefined> {
    const execution = { workflowId: this.#workflowId };
    const request = { namespace: this.#namespace, execution, maximumPageSize: 1, skipArchival: true };
    const found = await this.#service.getWorkflowExecutionHistory(request).catch(ignoring(GRPC.notFound));
    const text = found?.history?.events?.[0]?.workflowExecutionStartedEventAttributes?.identity;
    if (!text) return undefined;
    const { version, ...policy } = JSON.parse(text) as Policy & { version: number };
    if (version === FORMAT_VERSION) return policy;
    throw new OutlastError(`${this.#workflowId} has format ${version}. Upgrade Outlast to read it.`);
  }

  /** Gives the policy that is now recorded, which is another process's if that one came first. */
  async create(policy: Policy): Promise<Policy> {
    await this.#start(policy, WORKFLOW_ID_CONFLICT_POLICY_FAIL).catch(ignoring(GRPC.alreadyExists));
    return (await this.read()) ?? policy;
  }

  /** Temporal takes one replacement a second, and tells the others to try again. */
  replace(policy: Policy): Promise<void> {
    return this.#start(policy, WORKFLOW_ID_CONFLICT_POLICY_TERMINATE_EXISTING);
  }

  /**
   * Stands in for a missing record, since Outlast has not always kept one: the policy that the newest conversation was
   * written under. Undefined if there is no conversation.
   */
  async infer(stores: { keyring: Keyring; dataConverter: DataConverter }): Promise<Policy | undefined> {
    const query = `WorkflowType = "${WORKFLOW_TYPE}" AND TaskQueue = ${JSON.stringify(this.#taskQueue)}`;
    const request = { namespace: this.#namespace, query, pageSize: SAMPLED };
    const { executions } = await this.#service.listWorkflowExecutions(request);
    const [memo] = executions.flatMap((execution) => execution.memo?.fields?.[MEMO_KEY] ?? []);
    if (!memo) return undefined;
    const id = keyIdOf(memo.data ?? new Uint8Array());
    if (id === undefined) return { mode: "off", opens: [] };
    const own = stores.keyring.opens.find((each) => idOf(each) === id);
    const key = own && (await canOpen(stores.dataConverter, memo)) ? own : `${id}.unknown`;
    return { mode: "on", key, opens: [key] };
  }

  async #start(policy: Policy, workflowIdConflictPolicy: number): Promise<void> {
    await this.#service.startWorkflowExecution({
      namespace: this.#namespace,
      workflowId: this.#workflowId,
      workflowType: { name: RECORD_TYPE },
      // No worker polls this queue, so a stray signal cannot make one try to run it.
      taskQueue: { name: RECORD_TYPE },
      requestId: randomUUID(),
      workflowIdConflictPolicy,
      workflowStartDelay: msToTs(NEVER),
      identity: JSON.stringify({ version: FORMAT_VERSION, ...policy, opens: policy.opens.slice(0, RECORDED_KEYS) }),
    });
  }
}

async function canOpen({ payloadCodecs }: DataConverter, payload: Payload): Promise<boolean> {
  try {
    await payloadCodecs?.[0]?.decode([payload]);
    return true;
  } catch (error) {
    if (error instanceof KeyError) return false;
    throw error;
  }
}

function ignoring(code: number): (error: unknown) => undefined {
  return (error) => {
    if ((error as { code?: number }).code !== code) throw error;
  };
}
