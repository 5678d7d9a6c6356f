import { createNoopMeter, type Meter, type MeterProvider, metrics } from "@opentelemetry/api";

export type Instruments = ReturnType<typeof instrumentsOf>;

/** The GenAI conventions' own bounds. */
const GEN_AI_SECONDS = series(0.01, 2, 14);
const GEN_AI_TOKENS = series(1, 4, 14);
const WORK_SECONDS = [0.01, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 20, 30, 60, 120, 300, 600];
/** From a second to a week. */
const WAIT_SECONDS = [1, 2.5, 5, 10, 20, 30, 60, 120, 300, 900, 3600, 14_400, 86_400, 604_800];
const STEPS = [1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 64, 128];
const COST = [0.0001, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 100];

const made = new WeakMap<MeterProvider, Instruments | undefined>();

/** The registered meter provider's instruments. Without a provider there are none. */
export function instruments(): Instruments | undefined {
  const provider = metrics.getMeterProvider();
  if (!made.has(provider)) {
    const meter = provider.getMeter("outlast");
    made.set(provider, meter === createNoopMeter() ? undefined : instrumentsOf(meter));
  }
  return made.get(provider);
}

/** Our own names end in their unit, so that they come out the same whether or not an exporter appends units. */
function instrumentsOf(meter: Meter) {
  const counter = (name: string, description: string) => meter.createCounter(name, { description });
  const histogram = (name: string, description: string, explicitBucketBoundaries: number[], unit = "") =>
    meter.createHistogram(name, { description, unit, advice: { explicitBucketBoundaries } });
  const seconds = (name: string, description: string, bounds = WORK_SECONDS) =>
    histogram(name, description, bounds, "s");
  return {
    turns: counter("outlast.turns", "Turns that ended."),
    turnSeconds: seconds("outlast.turn.duration_seconds", "A turn's length, waits included.", WAIT_SECONDS),
    turnSteps: histogram("outlast.turn.steps", "A turn's steps.", STEPS),
    turnTokens: histogram("outlast.turn.tokens", "A turn's tokens, with its sub-agents'.", series(250, 2, 14)),
    turnCost: histogram("outlast.turn.cost", "A turn's cost, with its sub-agents'.", COST),
    modelAttempts: counter("outlast.model.attempts", "Requests to a model."),
    modelSeconds: seconds("outlast.model.duration_seconds", "A model's time for a whole reply."),
    firstTextSeconds: seconds("outlast.model.first_text_seconds", "A model's time to its first text or reasoning."),
    modelTokens: counter("outlast.model.tokens", "Tokens that models reported."),
    modelCost: counter("outlast.model.cost", "What replies cost, at the config's prices."),
    quotaSeconds: seconds("outlast.model.quota_wait_seconds", "A request's wait in a model's queue.", WAIT_SECONDS),
    quotaWaiting: meter.createGauge("outlast.model.quota_waiting", { description: "Requests in a model's queue." }),
    learnedRate: meter.createGauge("outlast.model.learned_rate", { description: "Requests a minute, or 0 for none." }),
    calls: counter("outlast.calls", "Calls that ended, each once however many attempts it took."),
    callErrors: counter("outlast.call.errors", "Calls that did not end well, by cause."),
    callsMended: counter("outlast.calls.mended", "Calls whose arguments were mended."),
    callsCached: counter("outlast.calls.cached", "Calls that the cache answered."),
    toolSeconds: seconds("outlast.tool.duration_seconds", "One attempt at a tool."),
    requests: counter("outlast.requests", "Requests that opened."),
    decisions: counter("outlast.decisions", "Requests that closed."),
    waitSeconds: seconds("outlast.request.wait_seconds", "How long a request was open.", WAIT_SECONDS),
    compactions: counter("outlast.compactions", "Contexts that were compacted."),
    handedBack: counter("outlast.handed_back", "Calls that this worker's config could not take."),
    queueSeconds: seconds("outlast.activity.queue_seconds", "How long an activity waited for a worker."),
    workers: meter.createUpDownCounter("outlast.workers", { description: "Workers in this process." }),
    genAiSeconds: seconds("gen_ai.client.operation.duration", "A request to a model.", GEN_AI_SECONDS),
    genAiTokens: histogram("gen_ai.client.token.usage", "A request's tokens.", GEN_AI_TOKENS, "{token}"),
  };
}

function series(first: number, factor: number, count: number): number[] {
  return Array.from({ length: count }, (_, index) => first * factor ** index);
}
