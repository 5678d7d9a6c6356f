// A claim's id is a hash under an encryption key. A worker without that key would miss the claim, and repeat its effect.
import type { WorkflowService } from "@temporalio/client";
import { KeyError } from "../core/base/errors.ts";
import { CLAIM_PREFIX, CLAIM_WORKFLOW_TYPE, KEY_CLAIM_PREFIX } from "../core/wire/claim.ts";
import { TAGS_MEMO_KEY } from "../core/wire/erasure.ts";
import { UNKNOWN_WORKFLOW_TYPE } from "../core/wire/unknown.ts";
import { keyIdOf } from "../encryption/cipher.ts";
import { idOf } from "../encryption/keyring.ts";
import { namePrefixOf } from "../encryption/names.ts";
import type { KeyedProcess, Policy } from "../encryption/policy.ts";
import { type Execution, quoted } from "../temporal/visibility.ts";

export interface Server {
  service: WorkflowService;
  namespace: string;
}

/** Throws if the worker lacks a key that the workers before it had, and that still guards an effect. */
export async function checkDroppedKeys(server: Server, { opens }: Policy, self: KeyedProcess): Promise<void> {
  for (const key of opens.filter((each) => !self.own.opens.includes(each))) {
    const held = await heldUnder(server, key, self.taskQueue);
    if (!held) continue;
    throw new KeyError(
      `This worker's OUTLAST_KEYS lacks the key "${idOf(key)}", without which it could repeat the effect that ${held} holds. ` +
        "Keep the key until its claims have expired and its unknown outcomes are settled. " +
        "If it is lost for good, run `outlast encryption reset`.",
    );
  }
}

/** The id of an open claim or unknown outcome that was made under that key. */
async function heldUnder(server: Server, key: string, taskQueue: string): Promise<string | null | undefined> {
  const onQueue = `TaskQueue = ${quoted(taskQueue)}`;
  const named = (prefix: string): string => `WorkflowId STARTS_WITH ${quoted(prefix + namePrefixOf(key))}`;
  // A tool's `key` holds across task queues. A claim with none holds only in its conversation.
  for (const term of [named(KEY_CLAIM_PREFIX), `${named(CLAIM_PREFIX)} AND ${onQueue}`]) {
    for await (const { execution } of openRuns(server, CLAIM_WORKFLOW_TYPE, term)) return execution?.workflowId;
  }
  for await (const { execution, memo } of openRuns(server, UNKNOWN_WORKFLOW_TYPE, onQueue)) {
    if (keyIdOf(memo?.fields?.[TAGS_MEMO_KEY]?.data ?? new Uint8Array()) === idOf(key)) return execution?.workflowId;
  }
  return undefined;
}

async function* openRuns({ service, namespace }: Server, type: string, term: string): AsyncGenerator<Execution> {
  const query = `WorkflowType = '${type}' AND ExecutionStatus = 'Running' AND ${term}`;
  let nextPageToken: Uint8Array | undefined;
  do {
    const page = await service.listWorkflowExecutions({ namespace, query, nextPageToken });
    yield* page.executions;
    nextPageToken = page.nextPageToken;
  } while (nextPageToken?.length);
}
