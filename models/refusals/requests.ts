import { createHash } from "node:crypto";
import { type GenerateContext, type Generation, ModelError, type Prompt } from "../../core/define/model.ts";
import { NoToolsError, UnusableResponseError } from "../provider-errors.ts";
import type { Sender } from "./adapter.ts";
import { type Fallback, fallbackOf, type Plan } from "./fallbacks.ts";
import { wordingsIn } from "./wordings.ts";

export interface Answered {
  plan: Plan;
  generation: Generation;
}

export interface Refused {
  plan: Plan;
  refusal: ModelError;
}

/** The requests of one attempt. It returns a failure that came before any output, and throws any other. */
export class Requests {
  readonly sender: Sender;
  readonly #context: GenerateContext;
  readonly #refused = new Set<string>();

  constructor(sender: Sender, context: GenerateContext) {
    this.sender = sender;
    this.#context = context;
  }

  /** Sends the prompt, and sends it again for as long as the refusal's wording names a fallback that changes it. */
  async ask(prompt: Prompt, plan: Plan): Promise<Answered | Refused> {
    let outcome = await this.#send(prompt, plan, this.#context);
    while ("refusal" in outcome) {
      const fallback = this.#fallbackNamedBy(outcome, prompt);
      if (!fallback) break;
      const next = await this.#send(prompt, [...outcome.plan, fallback], this.#context);
      // The same refusal again shows that the fallback was no fix.
      if (!("refusal" in next) || next.refusal.message !== outcome.refusal.message) outcome = next;
    }
    return outcome;
  }

  /** Sends a request only to learn whether it is taken. Nobody sees the reply, and its cost is reported. */
  async probe(prompt: Prompt, plan: Plan): Promise<ModelError | undefined> {
    const outcome = await this.#send(prompt, plan, { ...this.#context, onDelta: () => {} });
    if ("generation" in outcome) this.#context.onProbe?.(outcome.generation.usage);
    else if (isTransient(outcome.refusal)) throw outcome.refusal;
    return "refusal" in outcome ? outcome.refusal : undefined;
  }

  /** Whether the request differs from all that were refused. */
  isNew(prompt: Prompt, plan: Plan): boolean {
    return !this.#refused.has(this.#digest(prompt, plan));
  }

  /** Whether the user's own setting rules out the fix that the refusal names. */
  isOverruled(refusal: ModelError, prompt: Prompt): boolean {
    return fallbacksNamedBy(refusal, prompt).some((fallback) => !this.sender.allows(fallback));
  }

  #fallbackNamedBy({ refusal, plan }: Refused, prompt: Prompt): Fallback | undefined {
    return fallbacksNamedBy(refusal, prompt).find(
      (fallback) => this.sender.allows(fallback) && this.isNew(prompt, [...plan, fallback]),
    );
  }

  async #send(prompt: Prompt, plan: Plan, context: GenerateContext): Promise<Answered | Refused> {
    let hasBegun = false;
    const onDelta: GenerateContext["onDelta"] = (kind, text) => {
      hasBegun ||= text !== "";
      context.onDelta(kind, text);
    };
    try {
      return { plan, generation: await this.sender.send(prompt, plan, { ...context, onDelta }) };
    } catch (error) {
      if (hasBegun || !(error instanceof ModelError) || !mayBeRefusal(error, prompt)) throw error;
      this.#refused.add(this.#digest(prompt, plan));
      return { plan, refusal: error };
    }
  }

  #digest(prompt: Prompt, plan: Plan): string {
    return createHash("sha256").update(this.sender.fingerprint(prompt, plan)).digest("hex");
  }
}

/** Whether the failure says nothing of the request, so that the same one may be taken later. */
export function isTransient({ kind }: ModelError): boolean {
  return kind === "unavailable";
}

/** Some servers refuse a feature with a 403, a 404 or a 500. */
function mayBeRefusal(error: ModelError, prompt: Prompt): boolean {
  if (error instanceof UnusableResponseError) return false;
  if (error.kind === "unavailable") return fallbacksNamedBy(error, prompt).length > 0;
  return error.kind === "rejected" || error.kind === "auth";
}

function fallbacksNamedBy(refusal: ModelError, prompt: Prompt): Fallback[] {
  if (refusal instanceof NoToolsError)
    return [{ ...fallbackOf("promptedTools", prompt), scope: "model", said: refusal.message }];
  return wordingsIn(refusal.message).flatMap(([, meaning, scope]) => {
    if (meaning === "overflow" || meaning === "malformed" || meaning === "blocked" || meaning === "denied") return [];
    // A server error may quote the whole request, and so name `stream_options` without refusing it.
    if (meaning === "noStreamUsage" && isTransient(refusal)) return [];
    return { ...fallbackOf(meaning, prompt), ...(scope && { scope }) };
  });
}
