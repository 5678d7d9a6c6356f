import { ApplicationFailure } from "@temporalio/common";
import { Deadline, timedOut } from "../../core/base/abort.ts";
import { DEFAULTS } from "../../core/base/defaults.ts";
import { ConfigError } from "../../core/base/errors.ts";
import { causeOf, clip } from "../../core/base/text.ts";
import { toMs } from "../../core/base/time.ts";
import { type Agent, modelsOf } from "../../core/define/agent.ts";
import {
  type GenerateContext,
  type Generation,
  type Model,
  ModelError,
  modelLabel,
  type Prompt,
} from "../../core/define/model.ts";
import { withVariant } from "../../core/define/variants.ts";
import { type Entry, entriesOf } from "../../core/journal/entries.ts";
import type { AgentSpec } from "../../core/journal/spec.ts";
import { addUsage, NO_USAGE, type Usage, withCost } from "../../core/journal/usage.ts";
import type { FailureDetails } from "../../core/wire/model.ts";
import { openModel } from "../../models/index.ts";
import { InferredOverflow } from "../../models/provider-errors.ts";
import { bareProbe } from "../../models/refusals/probes.ts";
import { estimatedUsage } from "../../models/replies.ts";
import { type ModelCall, observeModelCall } from "../../telemetry/model-calls.ts";
import { expectedFailure, logDetail } from "../failures.ts";

const LONGEST_RETRY_AFTER_MS = 5 * 60_000;
const WARNINGS = { count: 10, length: 2000 };

/** A `failed` attempt is retried a few times, but the workflow does not wait it out as it does an outage. */
type FailureKind = ModelError["kind"] | "failed";

/** The model was answering, and its `timeout` ran out. */
class TooLong extends Error {}

/** The recorded model if this worker has it, or else the one at its index. Any model can go on from a journal. */
export function pickModel(agent: Agent, spec: Pick<AgentSpec, "variant" | "models">, index: number): Model {
  const models = modelsOf(withVariant(agent, spec.variant));
  const inPlace = models[Math.min(index, models.length - 1)] as Model;
  const isRecorded = (model: Model): boolean => modelLabel(model) === spec.models[index]?.label;
  return [inPlace, ...models].find(isRecorded) ?? inPlace;
}

export interface Generated extends Generation {
  probeUsage?: Usage;
}

/** One attempt, with its span and its metrics. */
export function generateObserved(
  model: Model,
  prompt: Prompt,
  call: Pick<ModelCall, "task" | "signal" | "onDelta">,
): Promise<Generated> {
  const run = (onDelta: ModelCall["onDelta"]) => generate(model, prompt, { signal: call.signal, onDelta });
  return observeModelCall({ ...call, model, prompt, usageOfFailure }, run);
}

/** One attempt, in an activity. A failure's type is its kind, and its details say what the attempt cost. */
async function generate(model: Model, prompt: Prompt, context: AttemptContext): Promise<Generated> {
  const { signal } = context;
  const wasAborted = signal.aborted;
  const heard = { text: "", signs: 0 };
  let probeUsage: Usage | undefined;
  try {
    const generation = await attemptModel(model, prompt, {
      signal,
      onDelta(kind, text) {
        heard.text += text;
        context.onDelta(kind, text);
      },
      onAlive() {
        heard.signs += 1;
      },
      onProbe(usage) {
        probeUsage = addUsage(probeUsage ?? NO_USAGE, withCost(saneUsage(usage), model.options.price));
      },
    });
    return { ...generation, ...(probeUsage && { probeUsage }) };
  } catch (error) {
    if (!signal.aborted) logDetail("warn", `${modelLabel(model)} failed (${kindOf(error)})`, causeOf(error));
    const isBilled = signal.aborted ? !wasAborted : hadBegun(kindOf(error), heard);
    const written = heard.text ? [{ type: "text" as const, text: heard.text }] : [];
    const usage = isBilled ? withCost(estimatedUsage(prompt, written).usage, model.options.price) : undefined;
    throw failureOf(error, usage && probeUsage ? addUsage(usage, probeUsage) : (usage ?? probeUsage));
  }
}

/** Logs and returns those of a generation's warnings that the conversation has not had. */
export function newWarnings(model: Model, { warnings = [] }: Generation, context: readonly Entry[]): string[] {
  if (warnings.length === 0) return [];
  const given = new Set(entriesOf(context, "warning").map(({ message }) => message));
  const clipped = warnings.slice(0, WARNINGS.count).map((warning) => clip(warning, WARNINGS.length));
  const fresh = [...new Set(clipped)].filter((warning) => !given.has(warning));
  for (const warning of fresh) logDetail("warn", `${modelLabel(model)} replied with a warning`, warning);
  return fresh;
}

/** What an attempt cost, from the failure that `generate` threw. */
export function usageOfFailure(error: unknown): Usage | undefined {
  return error instanceof ApplicationFailure ? (error.details?.[0] as FailureDetails | undefined)?.usage : undefined;
}

type AttemptContext = Omit<GenerateContext, "onAlive"> & Partial<Pick<GenerateContext, "onAlive">>;

/** Whether a failed attempt is billed. A reply of only calls streams no text, so any data after the headers counts. */
function hadBegun(kind: FailureKind, { text, signs }: { text: string; signs: number }): boolean {
  return text !== "" || kind === "malformed" || ((kind === "unavailable" || kind === "failed") && signs > 1);
}

/** One attempt, under the model's two timeouts. */
export async function attemptModel(
  model: Model,
  prompt: Prompt,
  { signal, onDelta, onAlive: onSign, onProbe }: AttemptContext,
): Promise<Generation> {
  const { timeout = DEFAULTS.model.timeout, idleTimeout = DEFAULTS.model.idleTimeout, price } = model.options;
  let signs = 0;
  const late = `No whole reply within ${timeout}.`;
  const whole = new Deadline(signal).in(toMs(timeout), () => (signs > 1 ? new TooLong(late) : timedOut(late)));
  const idle = new Deadline(whole.signal);
  const idleMs = toMs(idleTimeout);
  let isOver = false;
  const restartIdle = (): void => {
    if (!isOver) idle.in(idleMs, () => timedOut(`The model was silent for ${idleTimeout}.`));
  };
  const onAlive = (): void => {
    signs += 1;
    restartIdle();
    onSign?.();
  };
  try {
    const opened = await openModel(model);
    restartIdle();
    const generation = await idle.run((limited) =>
      opened.generate(prompt, { signal: limited, onDelta, onAlive, onProbe }),
    );
    return { ...generation, usage: withCost(saneUsage(generation.usage), price) };
  } finally {
    isOver = true;
    idle.clear();
    whole.clear();
  }
}

export function isFinal(error: unknown): boolean {
  return ["auth", "rejected", "overflow"].includes(kindOf(error));
}

export function waitAskedBy(error: unknown): number | undefined {
  const wait = error instanceof ModelError ? error.retryAfterMs : undefined;
  return wait ? Math.min(wait, LONGEST_RETRY_AFTER_MS) : undefined;
}

function failureOf(error: unknown, usage: Usage | undefined): Error {
  const details: FailureDetails = { usage, retryAfterMs: waitAskedBy(error) };
  if (error instanceof InferredOverflow) details.warning = `The context is compacted. ${causeOf(error.message)}`;
  return expectedFailure({
    type: kindOf(error),
    message: causeOf(error instanceof ModelError ? error.message : error, 1500),
    nonRetryable: isFinal(error),
    nextRetryDelay: details.retryAfterMs,
    details: [details],
  });
}

function kindOf(error: unknown): FailureKind {
  if (error instanceof ModelError) return error.kind;
  if (error instanceof ConfigError) return "auth";
  // `fetch` and Node.js report a lost connection as a TypeError too, with a cause or a code.
  const isBug = [TypeError, ReferenceError].some((type) => error instanceof type && !error.cause && !("code" in error));
  return isBug || error instanceof TooLong ? "failed" : "unavailable";
}

/** One NaN would switch off every budget from then on. */
function saneUsage(usage: Usage): Usage {
  const sane = (count: number): number => (Number.isFinite(count) && count > 0 ? count : 0);
  return {
    inputTokens: sane(usage.inputTokens),
    outputTokens: sane(usage.outputTokens),
    cacheReadTokens: sane(usage.cacheReadTokens),
    cacheWriteTokens: sane(usage.cacheWriteTokens),
    ...(usage.cost !== undefined && { cost: sane(usage.cost) }),
    ...(usage.estimated && { estimated: true }),
  };
}

/**
 * Throws a refusal again, before the workflow leaves out a part of the conversation for it. If the provider also
 * refuses a request with nothing of the conversation, an option or the account is at fault. The failure is then `auth`,
 * which leaves nothing out.
 */
export async function checkRefusal(
  refusal: unknown,
  prompt: Prompt,
  ask: (probe: Prompt) => Promise<Generated>,
): Promise<never> {
  if (!isRejected(refusal)) throw refusal;
  const { type, usage = NO_USAGE } = await ask(bareProbe({ ...prompt, tools: [] })).then(
    (taken) => ({ type: "rejected", usage: taken.usage }),
    (error: unknown) => {
      if (!isRejected(error)) throw error;
      return { type: "auth", usage: usageOfFailure(error) };
    },
  );
  const details: FailureDetails = { usage: addUsage(usageOfFailure(refusal) ?? NO_USAGE, usage) };
  throw expectedFailure({ type, message: refusal.message, nonRetryable: true, details: [details] });
}

function isRejected(error: unknown): error is ApplicationFailure {
  return error instanceof ApplicationFailure && error.type === "rejected";
}
