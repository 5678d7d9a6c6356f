import { setTimeout as delay } from "node:timers/promises";
import type { DataConverter, PayloadCodec } from "@temporalio/common";
import type { NativeConnection } from "@temporalio/worker";
import { resultBy } from "../core/base/abort.ts";
import { OutlastError, UnavailableError } from "../core/base/errors.ts";
import type { ResolvedSettings } from "../core/base/settings.ts";
import { causeOf } from "../core/base/text.ts";
import { idOf } from "../encryption/keyring.ts";
import {
  checkHasKeys,
  checkMayEncrypt,
  checkMayWriteClear,
  type KeyedProcess,
  POLICY_CACHE_MS,
  type Policy,
} from "../encryption/policy.ts";
import type { Stores } from "../stores/index.ts";
import { PolicyRecord, RECORDED_KEYS } from "../temporal/encryption-record.ts";
import { type Poller, somePollersOf } from "../temporal/pollers.ts";
import { checkDroppedKeys, type Server } from "./dropped-keys.ts";

const START_MS = 15_000;
const PAUSE_MS = 250;
const READ_MS = 1000;

interface KeyCheckOptions {
  stores: Stores;
  /** A worker of a tool's own queue follows the policy, and never sets it. */
  runsConversations: boolean;
  warn(message: string): void;
}

interface KeyCheck extends KeyCheckOptions {
  self: KeyedProcess;
  server: Server;
  record: PolicyRecord;
  pollers(): Promise<Poller[]>;
}

/**
 * Refuses a worker that disagrees with its task queue's encryption policy, and records the keys of one that agrees.
 * Returns the data converter for the worker, which keeps checking the policy while it runs.
 */
export async function checkKeys(
  connection: NativeConnection,
  settings: ResolvedSettings,
  options: KeyCheckOptions,
): Promise<DataConverter> {
  const { keyring: own, dataConverter } = options.stores;
  const self: KeyedProcess = { who: "worker", own, taskQueue: settings.taskQueue };
  const record = new PolicyRecord(connection.workflowService, settings);
  const pollers = () => somePollersOf(connection.workflowService, settings);
  const server = { service: connection.workflowService, namespace: settings.namespace };
  await retrying(connection, () => checkAgainstPolicy({ ...options, self, server, record, pollers }));
  // A worker with no keys needs no guard, since it cannot open an encrypted task.
  if (own.encrypts || own.opens.length === 0) return dataConverter;
  return { ...dataConverter, payloadCodecs: [...(dataConverter.payloadCodecs ?? []), clearTextGuard(record, self)] };
}

async function checkAgainstPolicy(check: KeyCheck): Promise<void> {
  const { self, server, record, runsConversations, warn } = check;
  const { opens, encrypts } = self.own;
  const policy = (await record.read()) ?? (await firstPolicy(check));
  if (!policy) return;
  checkHasKeys(policy, self);
  checkMayEncrypt(policy, self);
  checkMayWriteClear(policy, self);
  await checkDroppedKeys(server, policy, self);
  const key = encrypts ?? policy.key;
  const isRecorded = key === policy.key && opens.slice(0, RECORDED_KEYS).join() === policy.opens.join();
  if (!runsConversations || !key || isRecorded) return;
  await record.replace({ ...policy, key, opens });
  if (policy.opens.includes(key)) return;
  const effect = "Clients without it are refused, and workers hand back what it encrypted.";
  warn(`This worker encrypts with the key "${idOf(key)}", which the workers before it lacked. ${effect}`);
}

/** The policy of a task queue with no record. The first worker that encrypts, and can read its data, records "on". */
async function firstPolicy(check: KeyCheck): Promise<Policy | undefined> {
  const { self, record, stores, runsConversations, pollers, warn } = check;
  const { opens, encrypts: key } = self.own;
  const inferred = await record.infer(stores).catch((error: unknown) => (key ? Promise.reject(error) : undefined));
  if (!key || !runsConversations) return inferred;
  if (inferred) checkHasKeys(inferred, self);
  const wasClear = inferred ? inferred.mode === "off" : (await pollers()).length > 0;
  const policy = await record.create({ mode: "on", key, opens });
  if (wasClear) {
    const effect =
      "Clients and workers without OUTLAST_ENCRYPT are refused. `outlast encryption optional` admits them.";
    warn(`This worker has turned encryption on for the task queue "${self.taskQueue}". ${effect}`);
    await delay(POLICY_CACHE_MS);
  }
  return policy;
}

/**
 * For a worker that does not encrypt. If encryption is turned on while it runs, it fails each task as that is decoded,
 * before any code has seen it, and so leaves it to another worker. If Temporal is down, the last policy applies.
 */
function clearTextGuard(record: PolicyRecord, self: KeyedProcess): PayloadCodec {
  let askedAt = -Infinity;
  let latest = Promise.resolve<Policy | undefined>(undefined);
  return {
    encode: async (payloads) => payloads,
    async decode(payloads) {
      if (performance.now() - askedAt >= POLICY_CACHE_MS) {
        askedAt = performance.now();
        const last = latest;
        latest = resultBy(Date.now() + READ_MS, () => record.read()).then((read) => read ?? last);
      }
      const policy = await latest;
      if (policy) checkMayWriteClear(policy, self);
      return payloads;
    },
  };
}

/** Workers that start together may all want to replace the record, and Temporal takes one at a time. */
async function retrying(connection: NativeConnection, work: () => Promise<void>): Promise<void> {
  for (const end = Date.now() + START_MS; ; await delay(PAUSE_MS)) {
    try {
      return await connection.withDeadline(end, work);
    } catch (cause) {
      if (cause instanceof OutlastError) throw cause;
      if (Date.now() + PAUSE_MS < end) continue;
      throw new UnavailableError(`Temporal did not say whether this task queue is encrypted: ${causeOf(cause)}`, {
        cause,
      });
    }
  }
}
