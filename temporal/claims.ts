import { randomUUID } from "node:crypto";
import { setTimeout as delay } from "node:timers/promises";
import type { Client } from "@temporalio/client";
import { Deadline, timedOut } from "../core/base/abort.ts";
import { OutlastError } from "../core/base/errors.ts";
import { BY_OUTLAST } from "../core/base/names.ts";
import { failure } from "../core/journal/outcome.ts";
import {
  applyNote,
  CLAIM_WORKFLOW_TYPE,
  type ClaimStart,
  claimPrefixOf,
  type Holder,
  hasEnded,
  KEY_CLAIM_PREFIX,
  NOTE_SIGNAL,
  type Note,
  tagsOfHolder,
  verdictOf,
  withOutcome,
} from "../core/wire/claim.ts";
import { FORMAT_VERSION } from "../core/wire/conversation.ts";
import { TAGS_MEMO_KEY } from "../core/wire/erasure.ts";
import type { Keyring } from "../encryption/keyring.ts";
import type { Names } from "../encryption/names.ts";
import { checkHasKeys } from "../encryption/policy.ts";
import { PolicyRecord } from "./encryption-record.ts";
import { type RunInputs, readInputs } from "./run-inputs.ts";

const RPC_MS = 5000;
/** A signal shows in history only after the workflow task that it met, which takes 10 s if that worker has died. */
const NOTE_SHOWS_MS = 15_000;
/** Most calls end within this, and their claim's workflow then runs one task and not two. */
const START_DELAY = "2s";

type Sent = Note & { nonce: string };

/** The workflow ids that the claim on a key may have. */
export function keyClaimIds(names: Names, tool: string, key: string): string[] {
  return names.of("key", tool, key).map((name, at) => KEY_CLAIM_PREFIX + names.prefixes[at] + name);
}

/** The workflow ids that the claim on an effect of that conversation may have. */
export function claimIds(names: Names, workflowId: string, ...effect: unknown[]): string[] {
  return names.of(...effect).map((name, at) => claimPrefixOf(workflowId, names.prefixes[at]) + name);
}

/**
 * A claim is the signals of one workflow. Temporal puts them in one order, so of two calls that take a claim at once,
 * both read that the same one came first. Nothing here needs a worker, so a claim holds across task queues.
 */
export class Claims {
  readonly #temporal: Client;

  constructor(temporal: Client) {
    this.#temporal = temporal;
  }

  /** The holders under all of these ids. */
  async read(ids: readonly string[]): Promise<Holder[]> {
    const runs = await Promise.all(ids.map((workflowId) => this.#read({ workflowId })));
    return runs.flatMap((run) => (run?.isOpen ? holdersIn(run) : []));
  }

  /**
   * As `read`, with every outcome that has been reported by now. History may not show a report yet, so where a holder
   * seems not to have ended, this adds an empty note and waits for that to show.
   */
  async readLatest(ids: readonly string[]): Promise<Holder[]> {
    const latest = async (workflowId: string): Promise<Holder[]> => {
      const run = await this.#read({ workflowId });
      const holders = run?.isOpen ? holdersIn(run) : [];
      if (holders.every(hasEnded)) return holders;
      return (await this.note(workflowId, { type: "release", holders: [], by: BY_OUTLAST }, run?.taskQueue)).holders;
    };
    return (await Promise.all(ids.map(latest))).flat();
  }

  /** Takes the claim under its first id. False if another call has it, under that or any other. */
  async take(
    [own = "", ...others]: readonly string[],
    note: Extract<Note, { type: "take" }>,
    keyring: Keyring,
  ): Promise<boolean> {
    const { holder, contender } = note;
    await this.#checkSeesAll(keyring, holder.taskQueue);
    const taken = (await this.note(own, note)).holders.find(({ id }) => id === holder.id);
    if (taken?.status !== "running") return false;
    // While keys are rotated, workers write different ids. Each looks at the others' after its own, so one sees both.
    if (verdictOf(await this.read(others), contender, Date.now()).type === "free") return true;
    await this.send(own, { type: "report", holder: withOutcome(holder, failure("refused", "Not run."), "tool") });
    return false;
  }

  /** Adds a note. Once history shows it, this gives the holders and the task queue of the claim's workflow. */
  async note(workflowId: string, note: Note, taskQueue?: string): Promise<{ holders: Holder[]; taskQueue: string }> {
    const { runId, nonce } = await this.send(workflowId, note, taskQueue);
    for (let pause = 10, end = Date.now() + NOTE_SHOWS_MS; Date.now() < end; pause = Math.min(pause * 2, 500)) {
      const run = await this.#read({ workflowId, runId });
      if (run?.signals.some((each) => each.nonce === nonce))
        return { holders: holdersIn(run), taskQueue: run.taskQueue };
      await delay(pause);
    }
    throw timedOut("Temporal did not confirm the claim.");
  }

  /** Resolves once the note is durable. Sending it again changes nothing. */
  async send(workflowId: string, note: Note, taskQueue?: string): Promise<{ runId: string; nonce: string }> {
    const nonce = randomUUID();
    const holder = "holder" in note ? note.holder : undefined;
    const { signaledRunId } = await this.#rpc(() =>
      this.#temporal.workflow.signalWithStart(CLAIM_WORKFLOW_TYPE, {
        workflowId,
        taskQueue: holder?.call?.task.claim.taskQueue ?? (taskQueue as string),
        args: [{ version: FORMAT_VERSION, holders: [] } satisfies ClaimStart],
        memo: { [TAGS_MEMO_KEY]: holder ? tagsOfHolder(holder) : [] },
        signal: NOTE_SIGNAL,
        signalArgs: [{ ...note, nonce } satisfies Sent],
        startDelay: START_DELAY,
      }),
    );
    return { runId: signaledRunId, nonce };
  }

  /** Throws if the workers have moved to a key that this one lacks, since it could not find their claims. */
  async #checkSeesAll(own: Keyring, taskQueue: string | undefined): Promise<void> {
    if (own.opens.length === 0 || taskQueue === undefined) return;
    const { workflowService, options } = this.#temporal;
    const record = new PolicyRecord(workflowService, { namespace: options.namespace, taskQueue });
    const policy = await this.#rpc(() => record.read());
    if (policy) checkHasKeys(policy, { who: "worker", own, taskQueue });
  }

  #read(execution: { workflowId: string; runId?: string }): Promise<RunInputs<ClaimStart, Sent> | undefined> {
    return this.#rpc(() => readInputs<ClaimStart, Sent>(this.#temporal, execution, NOTE_SIGNAL));
  }

  #rpc<T>(send: () => Promise<T>): Promise<T> {
    const deadline = new Deadline().in(RPC_MS, () => timedOut("Temporal did not answer."));
    // A worker's connection ignores an abort signal, and would send the request again long after.
    return deadline.run(() => this.#temporal.withDeadline(Date.now() + RPC_MS, send));
  }
}

export function holdersIn({ start, signals }: RunInputs<ClaimStart, Note>): Holder[] {
  if (start.version !== FORMAT_VERSION)
    throw new OutlastError(`This claim has format ${start.version}. Upgrade Outlast to read it.`);
  return signals.reduce(applyNote, start.holders);
}
