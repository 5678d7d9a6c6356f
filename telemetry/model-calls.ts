import { type Attributes, SpanKind } from "@opentelemetry/api";
import { activityInfo } from "@temporalio/activity";
import { type GenerateContext, type Generation, type Model, modelLabel, type Prompt } from "../core/define/model.ts";
import type { Usage } from "../core/journal/usage.ts";
import type { ModelTask } from "../core/wire/model.ts";
import {
  capturesContent,
  inputTokensOf,
  modelAttributes,
  promptContent,
  replyAttributes,
  replyContent,
  requestAttributes,
} from "./conventions.ts";
import { type Instruments, instruments } from "./instruments.ts";
import { agentLabels, countOneOf, oneOf } from "./labels.ts";
import { belowTurn, isTracing, markFailed, safely, startSpan, within } from "./spans.ts";

const STOPS = ["end", "length", "blocked"];
const FAILURES = ["throttled", "unavailable", "malformed", "overflow", "auth", "rejected", "cancelled"];

export interface ModelCall extends Pick<GenerateContext, "signal" | "onDelta"> {
  model: Model;
  prompt: Prompt;
  /** A summary has no step. */
  task: Pick<ModelTask, "agent" | "turn" | "telemetry"> & Partial<Pick<ModelTask, "step" | "attempt">>;
  /** What the provider bills for an attempt that threw this. */
  usageOfFailure(error: unknown): Usage | undefined;
}

/** Runs one attempt at a model with a span and metrics. Each attempt counts, since the provider bills each. */
export async function observeModelCall<Result extends Generation & { probeUsage?: Usage }>(
  { model, prompt, task, signal, onDelta, usageOfFailure }: ModelCall,
  run: (onDelta: ModelCall["onDelta"]) => Promise<Result>,
): Promise<Result> {
  if (!isTracing() && !instruments()) return run(onDelta);
  const { agent, turn, step, telemetry } = task;
  const scope = {
    workflowId: activityInfo().workflowExecution?.workflowId ?? "",
    agent,
    turn,
    variant: telemetry?.variant,
  };
  const span = startSpan(`chat ${model.id}`, scope, belowTurn(telemetry?.trace, scope), {
    kind: SpanKind.CLIENT,
    attributes: {
      ...modelAttributes("chat", model),
      ...requestAttributes(model),
      ...(step === undefined ? { "outlast.summary": true } : { "outlast.step": step }),
      "outlast.attempt": task.attempt ?? activityInfo().attempt,
    },
  });
  const hasContent = span?.isRecording() === true && capturesContent();
  const labels = agentLabels(agent, scope.variant);
  const attempt: Attempt = {
    meters: instruments(),
    labels: { ...labels, model: modelLabel(model) },
    genAiLabels: { ...labels, ...modelAttributes("chat", model) },
    startedAt: performance.now(),
  };
  const onText: typeof onDelta = (kind, text) => {
    attempt.firstTextAt ??= performance.now();
    onDelta(kind, text);
  };
  try {
    const generation = await within(span, () => run(onText));
    safely(() => {
      countReply(attempt, generation);
      if (generation.probeUsage) countUsage(attempt, generation.probeUsage);
      span?.setAttributes({ ...replyAttributes(generation), ...(hasContent && replyContent(generation)) });
    });
    return generation;
  } catch (error) {
    const { type, message } = error as Error & { type?: string };
    const kind = signal.aborted ? "cancelled" : oneOf(FAILURES, type);
    safely(() => {
      countAttempt(attempt, kind, { "error.type": kind });
      const usage = usageOfFailure(error);
      if (usage) countUsage(attempt, usage);
      markFailed(span, kind, message);
    });
    throw error;
  } finally {
    safely(() => span?.setAttributes(hasContent ? promptContent(prompt) : {}).end());
  }
}

interface Attempt {
  meters: Instruments | undefined;
  labels: Record<string, string>;
  /** For the metrics that the GenAI conventions define. */
  genAiLabels: Attributes;
  startedAt: number;
  firstTextAt?: number;
}

function countAttempt({ meters, labels, genAiLabels, startedAt }: Attempt, outcome: string, failure = {}): void {
  if (!meters) return;
  countOneOf(meters.modelAttempts, labels, { label: "outcome", value: outcome, known: [...STOPS, ...FAILURES] });
  meters.genAiSeconds.record(secondsSince(startedAt), { ...genAiLabels, ...failure });
}

function countReply(attempt: Attempt, { stop, usage }: Generation): void {
  const { meters, labels, startedAt, firstTextAt } = attempt;
  countAttempt(attempt, oneOf(STOPS, stop));
  meters?.modelSeconds.record(secondsSince(startedAt), labels);
  if (firstTextAt !== undefined) meters?.firstTextSeconds.record((firstTextAt - startedAt) / 1000, labels);
  countUsage(attempt, usage);
}

function countUsage({ meters, labels, genAiLabels }: Attempt, usage: Usage): void {
  if (!meters) return;
  meters.modelTokens.add(usage.inputTokens, { ...labels, type: "input" });
  meters.modelTokens.add(usage.outputTokens, { ...labels, type: "output" });
  meters.modelTokens.add(usage.cacheReadTokens, { ...labels, type: "cache_read" });
  meters.modelTokens.add(usage.cacheWriteTokens, { ...labels, type: "cache_write" });
  if (usage.cost !== undefined) meters.modelCost.add(usage.cost, labels);
  meters.genAiTokens.record(inputTokensOf(usage), { ...genAiLabels, "gen_ai.token.type": "input" });
  meters.genAiTokens.record(usage.outputTokens, { ...genAiLabels, "gen_ai.token.type": "output" });
}

function secondsSince(start: number): number {
  return (performance.now() - start) / 1000;
}
