import { setTimeout } from "node:timers/promises";
import { attemptModel, isFinal, waitAskedBy } from "../../activities/model/generate.ts";
import { checkAnswer, replyOf } from "../../activities/model/reply.ts";
import { DEFAULTS } from "../../core/base/defaults.ts";
import { backoffMs, resolveRetry } from "../../core/base/retry.ts";
import { type Model, modelLabel, type Prompt } from "../../core/define/model.ts";
import type { EntryOf, Reply } from "../../core/journal/entries.ts";
import type { AgentSpec } from "../../core/journal/spec.ts";

interface Asked {
  /** The one that was recorded. */
  reply: EntryOf<"reply">;
  spec: AgentSpec;
  signal: AbortSignal | undefined;
}

/** A step's reply as a worker would record it. With no Temporal to retry, the model's own policy is followed here. */
export async function askAgain(model: Model, prompt: Prompt, { reply, spec, signal }: Asked): Promise<Reply> {
  const retry = resolveRetry(model.options.retry, DEFAULTS.model.retry);
  const context = { signal: signal ?? new AbortController().signal, onDelta: () => {} };
  const final = prompt.toolChoice === "none" || undefined;
  const task = { agent: "", at: reply, model: 0, turn: reply.turn, step: reply.step, round: 1, final };
  for (let attempt = 1; ; attempt++) {
    try {
      const generation = await attemptModel(model, prompt, context);
      const fresh = replyOf(generation, { model: modelLabel(model), task, limits: spec.limits, tools: spec.tools });
      return await checkAnswer(fresh, { prompt, output: undefined });
    } catch (error) {
      if (isFinal(error) || attempt >= retry.attempts) throw error;
      await setTimeout(waitAskedBy(error) ?? backoffMs(retry, attempt), undefined, { signal });
    }
  }
}
