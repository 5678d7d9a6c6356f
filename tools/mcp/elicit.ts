// Reads what a server asks the user, and gets the reply while the call's attempt waits.
import { hashOf } from "../../core/base/hash.ts";
import { isJsonObject, type Json, jsonBytes } from "../../core/base/json.ts";
import type { McpOptions } from "../../core/define/mcp.ts";
import { formProblems, withDefaults } from "../../core/journal/form.ts";
import type { Elicitation } from "../../core/journal/request.ts";
import { type ElicitReply, HELD_QUESTIONS_MS, MOST_ROUNDS, type Paused } from "../../core/wire/paused.ts";
import type { Call } from "../call.ts";

/** A request's memo and a rollover carry each question, so one that is larger, or comes later in its round, is declined. */
const MOST = { bytes: 16 * 1024, questions: 8 };
const DECLINE = { action: "decline" } as const;

/** One attempt's way to the user, for the questions of one server. */
export class Asker {
  readonly #call: Call;
  readonly #server: string;
  readonly #policy: McpOptions["elicitation"];
  readonly #asked: string[] = [];
  #heldUntil: number | undefined;

  constructor(call: Call, server: string, policy: McpOptions["elicitation"]) {
    this.#call = call;
    this.#server = server;
    this.#policy = policy;
  }

  /** Splits the `params` of a round's requests into what the user must be asked, and what is answered without them. */
  sort(requests: Record<string, Json | undefined>): Pick<Paused, "questions" | "replies"> {
    const [questions, replies]: [[string, Elicitation][], [string, ElicitReply][]] = [[], []];
    for (const [key, params] of Object.entries(requests)) {
      const question = questions.length < MOST.questions ? this.#questionIn(params) : undefined;
      const reply = question ? this.#withoutUser(question) : DECLINE;
      if (reply) replies.push([key, reply]);
      else questions.push([key, question as Elicitation]);
    }
    return {
      questions: questions.length > 0 ? Object.fromEntries(questions) : undefined,
      replies: Object.fromEntries(replies),
    };
  }

  /** Asks while the attempt waits, with the tool's clock stopped. `withdrawn` aborts if the server stops waiting. */
  async ask(params: Json | undefined, withdrawn?: AbortSignal): Promise<ElicitReply> {
    const call = this.#call;
    const question = this.#questionIn(params);
    if (!question || this.#asked.length >= MOST_ROUNDS) return DECLINE;
    const reply = this.#withoutUser(question);
    if (reply) return reply;

    const hash = hashOf(question).slice(0, 16);
    const key = `held/${hash}/${this.#asked.filter((each) => each === hash).length}`;
    this.#asked.push(hash);
    this.#heldUntil ??= Date.now() + HELD_QUESTIONS_MS;
    const forMs = Math.min(this.#heldUntil - Date.now(), call.spec.requestMs);
    call.hasAsked = true;
    const startClock = call.stopClock?.(forMs);
    try {
      return await call.ask({ callId: call.task.callId, key, asks: { question, forMs } }, withdrawn);
    } catch {
      return { action: "cancel" };
    } finally {
      startClock?.();
    }
  }

  #withoutUser(question: Elicitation): ElicitReply | undefined {
    const { attended, home } = this.#call.task;
    if ((this.#policy ?? "ask") === "ask") return attended && !home ? undefined : DECLINE;
    if (this.#policy === "decline" || question.mode !== "form") return DECLINE;
    const content = withDefaults(question.schema, {});
    // A form with nothing to fill in is a plain "are you sure?".
    const isComplete = Object.keys(content).length > 0 && formProblems(question.schema, content).length === 0;
    return isComplete ? { action: "accept", content } : DECLINE;
  }

  /** Undefined if it cannot be put to a user. */
  #questionIn(params: Json | undefined): Elicitation | undefined {
    if (!isJsonObject(params) || jsonBytes(params) > MOST.bytes) return undefined;
    const { mode = "form", message, requestedSchema: schema, url } = params;
    const about = { server: this.#server, message: typeof message === "string" ? message.toWellFormed() : "" };
    if (mode === "form") return isJsonObject(schema) ? { ...about, mode, schema } : undefined;
    // Any other scheme could run code in the user's browser.
    const isLink = mode === "url" && typeof url === "string" && /^https?:\/\//i.test(url) && URL.canParse(url);
    return isLink ? { ...about, mode, url: new URL(url).href } : undefined;
  }
}

/** The `params` of each of a server's `inputRequests`. Undefined if it wants anything but the user's input. */
export function elicitationsIn(inputRequests: Json | undefined): Record<string, Json | undefined> | undefined {
  const requests = Object.entries(isJsonObject(inputRequests) ? inputRequests : {});
  const asked = requests.flatMap(([key, request]) =>
    isJsonObject(request) && request.method === "elicitation/create" ? [[key, request.params] as const] : [],
  );
  return asked.length === requests.length ? Object.fromEntries(asked) : undefined;
}
