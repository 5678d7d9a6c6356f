import { setTimeout as delay } from "node:timers/promises";
import type { Connection, WorkflowClientInterceptor } from "@temporalio/client";
import { timedOut } from "../core/abort.ts";
import { KeyError, workerLacksKey } from "../core/key-error.ts";
import type { ResolvedSettings } from "../core/settings.ts";
import { canRead, type Keyring, keyringIn, lackOf } from "../stores/encryption/keyring.ts";
import { allPollersOf, somePollersOf } from "../stores/pollers.ts";
import { rpc } from "./rpc.ts";

const TRUSTED_MS = 60_000;
const LOOK_MS = 5000;
/** A worker that has just started is not listed yet, while the one that it replaces still is. */
const SECOND_LOOK_MS = 1000;
const QUERY = { tries: 20, pauseMs: 100 };

/**
 * Keeps a client from writing what no worker can open, which would stop that conversation until one could, and from
 * sending a message whose answer it could not read.
 */
export class KeyCheck {
  readonly #look: (pollersOf: typeof allPollersOf) => Promise<Keyring[]>;
  readonly #own: Keyring;
  readonly #taskQueue: string;
  #agreedAt: number | undefined;
  #checking: Promise<void> | undefined;

  constructor(connection: Connection, settings: ResolvedSettings, own: Keyring, closing: AbortSignal) {
    this.#look = async (pollersOf) => {
      const ask = () => pollersOf(connection.workflowService, settings);
      // Callers share one look, so it must not end with the first one's deadline.
      return (await rpc({ temporal: connection, closing }, undefined, ask, LOOK_MS)).map(keyringIn);
    };
    this.#own = own;
    this.#taskQueue = settings.taskQueue;
  }

  /** Throws a KeyError if workers poll and none agrees with this client. */
  async refuseConflict(): Promise<void> {
    if (Date.now() - (this.#agreedAt ?? 0) < TRUSTED_MS) return;
    this.#checking ??= this.#check().finally(() => {
      this.#checking = undefined;
    });
    await this.#checking;
  }

  get interceptor(): WorkflowClientInterceptor {
    const checked = async <Input, Output>(input: Input, next: (input: Input) => Promise<Output>): Promise<Output> => {
      await this.refuseConflict();
      if (this.#own.encrypts && !this.#agreedAt) throw timedOut("No worker has shown that it has this client's key.");
      return next(input);
    };
    return {
      startUpdate: checked,
      startUpdateWithStart: checked,
      signal: checked,
      signalWithStart: checked,
      async query(input, next) {
        for (let tries = 1; ; tries++) {
          try {
            return await checked(input, next);
          } catch (error) {
            // While keys are being changed, the next worker may have this one.
            if (!workerLacksKey(error)) throw error;
            if (tries === QUERY.tries) throw new KeyError(error.message);
          }
          await delay(QUERY.pauseMs);
        }
      },
    };
  }

  async #check(): Promise<void> {
    const own = this.#own;
    const agrees = (worker: Keyring): boolean => canRead(worker, own) && canRead(own, worker);
    // A client that writes in clear text can do no harm, so it does not depend on this request.
    let workers = await this.#look(somePollersOf).catch((error: unknown) =>
      own.encrypts ? Promise.reject(error) : [],
    );
    if (workers.length > 0 && !workers.some(agrees)) {
      await delay(SECOND_LOOK_MS);
      workers = await this.#look(allPollersOf);
    }
    const [worker] = workers;
    if (workers.some(agrees)) this.#agreedAt = Date.now();
    else if (worker) throw this.#conflictWith(worker);
  }

  #conflictWith(worker: Keyring): KeyError {
    const workers = `workers on the task queue "${this.#taskQueue}"`;
    const cause = canRead(this.#own, worker)
      ? `This client encrypts, and OUTLAST_KEYS of the ${workers} ${lackOf(worker, this.#own)}.`
      : `The ${workers} encrypt, and this client's OUTLAST_KEYS ${lackOf(this.#own, worker)}.`;
    return new KeyError(`${cause} Give both the same OUTLAST_KEYS. Nothing was sent.`);
  }
}
