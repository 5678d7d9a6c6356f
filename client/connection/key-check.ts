import { setTimeout as delay } from "node:timers/promises";
import type { Connection, WorkflowClientInterceptor } from "@temporalio/client";
import { timedOut } from "../../core/base/abort.ts";
import { KeyError, workerLacksKey } from "../../core/base/errors.ts";
import type { ResolvedSettings } from "../../core/base/settings.ts";
import { keyringIn, showsCodec } from "../../encryption/keyring.ts";
import {
  checkHasKeys,
  checkMayEncrypt,
  checkMayWriteClear,
  checkNeedsNoCodec,
  checkWorkersHaveKey,
  type KeyedProcess,
  POLICY_CACHE_MS,
  type Policy,
} from "../../encryption/policy.ts";
import type { Stores } from "../../stores/index.ts";
import { PolicyRecord } from "../../temporal/encryption-record.ts";
import { type Poller, somePollersOf } from "../../temporal/pollers.ts";
import { rpc } from "./rpc.ts";

/** A read stores nothing, so it may go by an older policy than a write. */
const READ_CACHE_MS = 60_000;
const REQUEST_MS = 5000;
const QUERY = { tries: 20, pauseMs: 100 };

/** Enforces the task queue's encryption policy on a client. Each check throws a KeyError, before anything is sent. */
export class KeyCheck {
  readonly record: PolicyRecord;
  readonly party: KeyedProcess;
  readonly #stores: Stores;
  readonly #ask: <T>(send: () => Promise<T>) => Promise<T>;
  readonly #pollers: () => Promise<Poller[]>;
  #latest: { askedAt: number; policy: Promise<Policy | undefined> } | undefined;
  #hasInferred = false;

  constructor(connection: Connection, settings: ResolvedSettings, stores: Stores, closing: AbortSignal) {
    this.record = new PolicyRecord(connection.workflowService, settings);
    this.party = { who: "client", own: stores.keyring, taskQueue: settings.taskQueue };
    this.#stores = stores;
    // Callers share one request, so it must not end with the first one's deadline.
    this.#ask = (send) => rpc({ temporal: connection, closing }, undefined, send, REQUEST_MS);
    this.#pollers = () => somePollersOf(connection.workflowService, settings);
  }

  beforeWrite(): Promise<void> {
    return this.#check(POLICY_CACHE_MS, (policy) => this.#checkWrite(policy));
  }

  /** A schedule may be written before any worker has started. It then sets the policy that they must follow. */
  async beforeSchedule(): Promise<void> {
    const { opens, encrypts: key } = this.party.own;
    if (key && !(await this.#policy(0))) await this.#ask(() => this.record.create({ mode: "on", key, opens }));
    await this.#check(key ? 0 : POLICY_CACHE_MS, (policy) => this.#checkWrite(policy));
  }

  get interceptor(): WorkflowClientInterceptor {
    const write = <Input, Output>(input: Input, next: (input: Input) => Promise<Output>): Promise<Output> =>
      this.beforeWrite().then(() => next(input));
    return {
      startWithDetails: write,
      startUpdate: write,
      startUpdateWithStart: write,
      signal: write,
      signalWithStart: write,
      query: async (input, next) => {
        await this.#check(READ_CACHE_MS, (policy) => this.#checkRead(policy));
        for (let tries = 1; ; tries++) {
          try {
            return await next(input);
          } catch (error) {
            // While settings are being changed, the next worker may have the right ones.
            if (!workerLacksKey(error)) throw error;
            if (tries === QUERY.tries) throw new KeyError(error.message);
          }
          await delay(QUERY.pauseMs);
        }
      },
    };
  }

  #checkRead(policy: Policy): void {
    checkHasKeys(policy, this.party);
    checkMayEncrypt(policy, this.party);
    checkWorkersHaveKey(policy, this.party);
  }

  #checkWrite(policy: Policy): void {
    this.#checkRead(policy);
    checkMayWriteClear(policy, this.party);
    if (!this.#stores.hasCodecs) checkNeedsNoCodec(policy, this.party);
  }

  /** If the cached policy refuses, it is read again before this throws, since it may just have been changed. */
  async #check(maxAgeMs: number, check: (policy: Policy) => void): Promise<void> {
    const enforce = (policy: Policy | undefined): void => {
      if (policy) check(policy);
      else if (this.party.own.encrypts) throw timedOut("No worker has shown that it has this client's key.");
    };
    const policy = await this.#policy(maxAgeMs);
    try {
      enforce(policy);
    } catch {
      enforce(await this.#policy(0));
    }
  }

  #policy(maxAgeMs: number): Promise<Policy | undefined> {
    if (this.#latest && performance.now() - this.#latest.askedAt < maxAgeMs) return this.#latest.policy;
    const latest = { askedAt: performance.now(), policy: this.#load() };
    this.#latest = latest;
    latest.policy.catch(() => {
      if (this.#latest === latest) this.#latest = undefined;
    });
    return latest.policy;
  }

  async #load(): Promise<Policy | undefined> {
    const read = () => this.#ask(() => this.record.read());
    const recorded = await read();
    const { encrypts } = this.party.own;
    // A record does not say whether the workers have a codec, which matters to a client that would write in clear text.
    const mayLackCodec = !encrypts && !this.#stores.hasCodecs && recorded?.mode !== "on";
    if (this.#hasInferred || (recorded && !mayLackCodec)) return recorded;
    // Without encryption there is never a record, and such a client must not depend on Temporal's lists.
    const inferred = await this.#infer().catch((error: unknown) => (encrypts ? Promise.reject(error) : undefined));
    const lacksCodec = inferred?.hasCodec && !this.#stores.hasCodecs;
    this.#hasInferred = !encrypts && inferred?.mode !== "on" && !lacksCodec;
    if (recorded) return { ...recorded, hasCodec: inferred?.hasCodec };
    // A worker that encrypts writes the record before it polls, and may have done both meanwhile.
    return encrypts ? ((await read()) ?? inferred) : inferred;
  }

  /** With no record, the workers write in clear text, have never started, or are of a release that keeps none. */
  async #infer(): Promise<Policy | undefined> {
    const [latest] = (await this.#ask(this.#pollers)).toSorted((a, b) => b.lastAccess - a.lastAccess);
    if (!latest) return this.#ask(() => this.record.infer(this.#stores));
    const { encrypts: key, opens } = keyringIn(latest.identity);
    return key ? { mode: "on", key, opens } : { mode: "off", opens: [], hasCodec: showsCodec(latest.identity) };
  }
}
