// Sealed values that Temporal keeps for good, each in a workflow whose start is put off for a century. It stays open,
// so retention never removes it, and it has no code, so no worker is needed.
import { setTimeout as delay } from "node:timers/promises";
import { type Client, WorkflowExecutionAlreadyStartedError } from "@temporalio/client";
import { Deadline, timedOut } from "../../core/base/abort.ts";
import { KeyError, OutlastError } from "../../core/base/errors.ts";
import { FORMAT_VERSION } from "../../core/wire/conversation.ts";
import type { Cipher } from "../../encryption/cipher.ts";
import { grpcCodeOf, isNotFound } from "../../temporal/grpc.ts";
import { readInputs } from "../../temporal/run-inputs.ts";

export const OAUTH_PREFIX = "outlast:oauth/";

/** The workflows' type, and their task queue, which no worker polls. */
const NAME = "outlastOAuth";
const KEPT = { taskQueue: NAME, startDelay: "36500 days" } as const;
const SIGNAL = "append";
const RPC_MS = 5000;
/** A lock whose holder has died is free again after this long. It must outlast a request to an authorization server. */
const LEASE_MS = 15_000;
const WRITE_MS = 30_000;
const PAUSE_MS = { first: 25, longest: 400 };
/** Temporal starts one run a second under each workflow id, and answers the others with this code. */
const RESOURCE_EXHAUSTED = 8;

interface Sealed {
  version: number;
  sealed: string;
}

/** Work that only one process may do. `result` gives what it came to, or undefined while it is still to do. */
export interface ExclusiveWork<T> {
  result(): Promise<T | undefined>;
  run(): Promise<T>;
}

export class SealedRecords {
  readonly #temporal: Client;
  readonly #cipher: Cipher;

  constructor(temporal: Client, cipher: Cipher) {
    this.#temporal = temporal;
    this.#cipher = cipher;
  }

  /** What was written and then appended, oldest first. What no key of this process opens is left out. */
  async read<T>(workflowId: string): Promise<T[]> {
    const get = () => this.#rpc(() => readInputs<Sealed | undefined, Sealed>(this.#temporal, { workflowId }, SIGNAL));
    const run = await get()
      // A run that has closed may have been replaced while it was being read.
      .then((first) => (first?.isOpen === false ? get() : first))
      .catch((error: unknown) => (error instanceof KeyError ? undefined : Promise.reject(error)));
    return run?.isOpen
      ? [run.start, ...run.signals].flatMap((each) => (each ? this.#open<T>(workflowId, each) : []))
      : [];
  }

  /** Replaces all that the record holds. It tries for a while, since the value may be the only copy of a token. */
  async write(workflowId: string, value: object): Promise<void> {
    const args = [this.#seal(workflowId, value)];
    const options = { ...KEPT, workflowId, args, workflowIdConflictPolicy: "TERMINATE_EXISTING" } as const;
    for (const end = Date.now() + WRITE_MS; ; await delay(200)) {
      try {
        return void (await this.#rpc(() => this.#temporal.workflow.start(NAME, options)));
      } catch (error) {
        if (Date.now() > end || error instanceof KeyError) throw error;
      }
    }
  }

  async append(workflowId: string, value: object): Promise<void> {
    const options = { ...KEPT, workflowId, signal: SIGNAL, signalArgs: [this.#seal(workflowId, value)] };
    await this.#rpc(() => this.#temporal.workflow.signalWithStart(NAME, options));
  }

  async remove(workflowId: string, runId?: string): Promise<void> {
    await this.#rpc(() => this.#temporal.workflow.getHandle(workflowId, runId).terminate()).catch((error: unknown) => {
      if (!isNotFound(error)) throw error;
    });
  }

  /** Does the work, or waits for the process that is doing it. The lock is a workflow id, which only one run can have. */
  async exclusively<T>(name: string, { result, run }: ExclusiveWork<T>): Promise<T> {
    const workflowId = `outlast:oauth-lock/${name}`;
    const end = Date.now() + 2 * LEASE_MS;
    for (let pause = PAUSE_MS.first; Date.now() < end; pause = Math.min(pause * 2, PAUSE_MS.longest)) {
      const runId = await this.#lock(workflowId);
      try {
        const done = (await result()) ?? (runId ? await run() : undefined);
        if (done !== undefined) return done;
      } catch (error) {
        if (runId) await this.remove(workflowId, runId).catch(() => {});
        throw error;
      }
      await delay(pause);
    }
    throw timedOut("Another process has held the OAuth grant for too long.");
  }

  async #lock(workflowId: string): Promise<string | undefined> {
    const options = { workflowId, taskQueue: NAME, workflowExecutionTimeout: LEASE_MS };
    try {
      return (await this.#rpc(() => this.#temporal.workflow.start(NAME, options))).firstExecutionRunId;
    } catch (error) {
      if (error instanceof WorkflowExecutionAlreadyStartedError || grpcCodeOf(error) === RESOURCE_EXHAUSTED) return;
      throw error;
    }
  }

  #seal(workflowId: string, value: object): Sealed {
    const sealed = this.#cipher.seal(Buffer.from(JSON.stringify(value)), this.#bindingOf(workflowId));
    return { version: FORMAT_VERSION, sealed: sealed.toString("base64") };
  }

  #open<T>(workflowId: string, { version, sealed }: Sealed): T[] {
    if (version !== FORMAT_VERSION)
      throw new OutlastError(`${workflowId} has format ${version}. Upgrade Outlast to read it.`);
    try {
      return [JSON.parse(this.#cipher.open(Buffer.from(sealed, "base64"), this.#bindingOf(workflowId)).toString())];
    } catch (error) {
      if (error instanceof KeyError) return [];
      throw error;
    }
  }

  /** A value that is copied to another actor's record, or to another namespace, does not open there. */
  #bindingOf(workflowId: string): string {
    return JSON.stringify([this.#temporal.options.namespace, workflowId]);
  }

  #rpc<T>(send: () => Promise<T>): Promise<T> {
    const deadline = new Deadline().in(RPC_MS, () => timedOut("Temporal did not answer."));
    return deadline.run(() => this.#temporal.withDeadline(Date.now() + RPC_MS, send));
  }
}
