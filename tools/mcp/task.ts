// Follows a server's task, of the tasks extension or of protocol version 2025-11-25, and cancels it.
import { setTimeout as delay } from "node:timers/promises";
import { Deadline, timedOut } from "../../core/base/abort.ts";
import { RetryableError, ToolError } from "../../core/base/errors.ts";
import { isJsonObject, type Json, type JsonObject } from "../../core/base/json.ts";
import { causeOf, clip } from "../../core/base/text.ts";
import { MOST_ROUNDS, type Paused, type RemoteTask } from "../../core/wire/paused.ts";
import { type Call, Pause, UnprovenFailure } from "../call.ts";
import { type Asker, elicitationsIn } from "./elicit.ts";
import { McpFailure } from "./failure.ts";
import { ConsentNeeded } from "./oauth/errors.ts";
import type { CallAnswer } from "./transport/answers.ts";
import type { Connection, RequestOptions } from "./transport/connection.ts";

/** What one attempt needs to talk to the server about its call. */
export interface Exchange {
  call: Call;
  asker: Asker;
  server: string;
  isProgram: boolean;
  signal: AbortSignal;
  /** Sends the call itself, with the replies of its last round. */
  send(paused: Paused): Promise<CallAnswer>;
  connect<T>(signal: AbortSignal, work: (connection: Connection, sender: RequestOptions) => Promise<T>): Promise<T>;
}

/** A task is asked about after a tenth of its age, and never more often than its server wishes. */
const PACE = { share: 0.1, shortestMs: 200, longestMs: 120_000 };
/** A shorter wait is cheaper in the attempt, whose heartbeats come every 5.8 s, than as a retry. */
const HELD_WAIT_MS = 3000;
const REQUEST_MS = 30_000;
const NOT_FOUND = /not found|unknown task|expired/i;

/** The task has ended with no result. */
class TaskFailure extends Error {
  readonly isCancelled: boolean;

  constructor(message: string, isCancelled = false) {
    super(message);
    this.isCancelled = isCancelled;
  }
}

/** The task's result, or the pause from which the workflow goes on. It throws a RetryableError to be called again later. */
export async function followTask(exchange: Exchange, paused: Paused): Promise<JsonObject | Pause> {
  const { call, server, signal } = exchange;
  const task = paused.task as RemoteTask;
  const startClock = call.stopClock?.(task.dueAt - Date.now());
  try {
    return await exchange.connect(signal, (connection, sender) =>
      connection.inSession(task.session, sender, (joined) => {
        const follower = new Follower(exchange, paused, { connection: joined, sender });
        return call.task.mode === "stop" ? follower.stop() : follower.follow();
      }),
    );
  } catch (error) {
    const message = `MCP server "${server}": ${causeOf(error)}`;
    if (error instanceof TaskFailure) {
      if (call.tool.effect !== "once") throw new ToolError(message);
      throw error.isCancelled ? new UnprovenFailure(message) : new Error(message);
    }
    // The attempt that started the task must not be tried again.
    if (!call.task.mode) return new Pause(paused);
    if (error instanceof RetryableError || error instanceof ConsentNeeded) throw error;
    if (!signal.aborted) call.progress("The task's server cannot be reached. Trying again.");
    throw new RetryableError(message, { retryAfter: `${Math.max(1000, waitFor(task, 0))}ms` });
  } finally {
    startClock?.();
  }
}

class Follower {
  readonly #exchange: Exchange;
  readonly #connection: Connection;
  readonly #sender: RequestOptions;
  #paused: Paused;
  #task: RemoteTask;

  constructor(exchange: Exchange, paused: Paused, over: { connection: Connection; sender: RequestOptions }) {
    this.#exchange = exchange;
    this.#connection = over.connection;
    this.#sender = over.sender;
    this.#paused = paused;
    this.#task = paused.task as RemoteTask;
  }

  async follow(): Promise<JsonObject | Pause> {
    const { call, isProgram, signal } = this.#exchange;
    try {
      for (;;) {
        // The workflow must learn that the replies were sent, or each later attempt would send them again.
        if ((await this.#sendReplies()) && !isProgram) return this.#pause();
        const status = await this.#request("tasks/get");
        const result = (await this.#resultIn(status)) ?? (await this.#inputIn(status));
        if (result) return result;
        if (this.#paused.replies) continue;
        if (Date.now() >= this.#task.dueAt) return isProgram ? await this.#giveUp() : this.#pause();

        if (typeof status.statusMessage === "string") call.progress(status.statusMessage);
        const ms = waitFor(this.#task, Number(status.pollIntervalMs ?? status.pollInterval) || 0);
        if (ms > HELD_WAIT_MS && !isProgram)
          throw new RetryableError("The task is running.", { retryAfter: `${ms}ms` });
        await delay(Math.max(1, Math.min(ms, this.#task.dueAt - Date.now())), undefined, { signal });
      }
    } catch (error) {
      // The workflow's own cancel may reach another worker, which has another process.
      if (isProgram && call.isCancelled()) await this.#cancel().catch(() => {});
      throw error;
    }
  }

  async stop(): Promise<JsonObject | Pause> {
    await this.#cancel();
    const status = await this.#request("tasks/get");
    if (status.status === "cancelled") this.#task = { ...this.#task, cancelled: true };
    return (!this.#task.cancelled && (await this.#resultIn(status))) || this.#pause();
  }

  async #giveUp(): Promise<Pause> {
    await this.#cancel();
    return this.#pause();
  }

  /** A server may refuse to cancel a task that has ended. */
  async #cancel(): Promise<void> {
    const signal = AbortSignal.timeout(REQUEST_MS);
    await this.#connection
      .request("tasks/cancel", { taskId: this.#task.id }, { ...this.#sender, signal })
      .catch((error) => {
        if (!(error instanceof McpFailure && ["rejected", "failed"].includes(error.kind))) throw error;
      });
  }

  /** Undefined while the task has not ended. */
  async #resultIn({
    status,
    statusMessage,
    result,
    error,
    ttl,
    ttlMs = ttl,
  }: JsonObject): Promise<JsonObject | undefined> {
    if (typeof ttlMs === "number") this.#task = { ...this.#task, expiresAt: this.#task.startedAt + ttlMs };
    const said = (isJsonObject(error) && error.message) || statusMessage;
    const reason = typeof said === "string" ? `: ${clip(said, 500)}` : ".";
    if (status === "cancelled") throw new TaskFailure(`It cancelled the task${reason}`, true);
    if (status !== "completed" && status !== "failed") return undefined;
    if (status === "completed" && isJsonObject(result)) return result;
    if (this.#connection.isModern) throw new TaskFailure(`The task failed${reason}`);
    const stored = await this.#request("tasks/result").catch((thrown: unknown) => {
      const isRefused = thrown instanceof TaskFailure || (thrown instanceof McpFailure && thrown.kind === "failed");
      throw isRefused ? new TaskFailure(`The task has no result${said ? reason : `: ${causeOf(thrown)}`}`) : thrown;
    });
    return status === "failed" ? { ...stored, isError: true } : stored;
  }

  /** Takes the questions of a task that waits for input. It returns only what ends the attempt. */
  async #inputIn({ status, inputRequests }: JsonObject): Promise<Pause | undefined> {
    if (status !== "input_required") return undefined;
    const { asker, isProgram } = this.#exchange;
    const all = this.#connection.isModern
      ? elicitationsIn(inputRequests)
      : await this.#connection.questionsOf(this.#task.id, this.#sender);
    const requests = Object.entries(all ?? {}).filter(([key]) => !this.#task.answered?.includes(key));
    if (!all || (requests.length > 0 && this.#paused.rounds >= MOST_ROUNDS)) {
      await this.#cancel();
      throw new TaskFailure(
        all ? `The task still asks after ${MOST_ROUNDS} rounds.` : "The task asks for sampling or roots.",
        true,
      );
    }
    if (requests.length === 0) return undefined;

    const rounds = this.#paused.rounds + 1;
    if (!isProgram) {
      this.#paused = { ...asker.sort(Object.fromEntries(requests)), rounds };
      return this.#paused.questions && this.#pause();
    }
    const askedAt = Date.now();
    const replies = await Promise.all(requests.map(async ([key, params]) => [key, await asker.ask(params)]));
    this.#sender.signal.throwIfAborted();
    this.#paused = { rounds, replies: Object.fromEntries(replies) };
    this.#task = { ...this.#task, dueAt: this.#task.dueAt + Date.now() - askedAt };
    return undefined;
  }

  async #sendReplies(): Promise<boolean> {
    const { replies, rounds } = this.#paused;
    if (!replies) return false;
    if (this.#connection.isModern) await this.#request("tasks/update", { inputResponses: replies });
    else await this.#connection.respond(replies, this.#sender);
    this.#paused = { rounds };
    this.#task = { ...this.#task, answered: [...(this.#task.answered ?? []), ...Object.keys(replies)] };
    return true;
  }

  async #request(method: string, params: Record<string, Json> = {}): Promise<JsonObject> {
    const deadline = new Deadline(this.#sender.signal).in(REQUEST_MS, () => timedOut("It did not answer."));
    try {
      const sender = { ...this.#sender, signal: deadline.signal };
      return await this.#connection.request(method, { taskId: this.#task.id, ...params }, sender);
    } catch (error) {
      const { kind, message } = error instanceof McpFailure ? error : { kind: undefined, message: "" };
      const isGone = kind === "rejected" || (kind === "failed" && NOT_FOUND.test(message));
      throw isGone ? new TaskFailure(`It no longer has the task, which may have expired: ${message}`) : error;
    } finally {
      deadline.clear();
    }
  }

  #pause(): Pause {
    return new Pause({ ...this.#paused, task: this.#task });
  }
}

/** The wait shrinks as the task nears its expiry, after which its result would be gone. */
function waitFor({ startedAt, expiresAt = Infinity }: RemoteTask, wishedMs: number): number {
  const now = Date.now();
  const ours = Math.min(
    (now - startedAt) * PACE.share,
    PACE.longestMs,
    expiresAt > now ? (expiresAt - now) / 2 : Infinity,
  );
  return Math.ceil(Math.max(PACE.shortestMs, ours, Math.min(wishedMs, 3_600_000)));
}
