import { BASE } from "../../core/define/variants.ts";
import { type Difference, independentDifference } from "../figures/differences.ts";
import { type Estimate, estimate, sumTallies, type Tally } from "../figures/intervals.ts";
import { directionOf, type Measure, mapValues, meanOf, showSeconds } from "../figures/measure.ts";
import type { UnreadConversation } from "./compare.ts";
import type { Sample, Turn } from "./sample.ts";

const VARIANTS_VERSION = 1;
/** With fewer conversations on either side, costs and latencies are too skewed for their intervals to hold. */
export const ENOUGH = 20;
/** A rate needs fewer, so a variant that fails outright is reported sooner. */
const ENOUGH_FOR_A_RATE = 10;

export interface VariantsReport {
  version: typeof VARIANTS_VERSION;
  agent: string;
  /** The start of the period, in ISO 8601. */
  from: string;
  /** The period has more conversations than were read. */
  sampled: boolean;
  /** Conversations that could not be read. They are at most a tenth of each variant's sample. */
  unread: UnreadConversation[];
  /** The base, then the others by name. */
  variants: VariantReport[];
}

export interface VariantReport {
  name: string;
  conversations: number;
  turns: number;
  /** With 95% intervals. */
  figures: { [Name in VariantFigure]?: Estimate | undefined };
  /** Each figure minus the base's. The intervals are 99%, since five figures are five chances of a false alarm. */
  differences?: { [Name in VariantFigure]?: Difference | undefined };
  /** Based on failed turns and invalid calls. The base has no verdict. */
  verdict?: "worse" | "better" | "no_clear_difference" | "too_few";
}

export type VariantFigure = "failures" | "invalidCalls" | "steps" | "cost" | "latencyMs";

export const MEASURES: Record<VariantFigure, Measure<Turn>> = {
  failures: { label: "Failed turns", kind: "rate", better: "lower", tally: ({ failed }) => [Number(failed), 1] },
  invalidCalls: { label: "Invalid calls", kind: "rate", better: "lower", tally: (t) => [t.invalidCalls, t.calls] },
  steps: meanOf("Steps a turn", ({ steps }) => steps),
  cost: meanOf("Cost a turn", ({ cost }) => cost),
  latencyMs: { ...meanOf<Turn>("Latency", ({ latencyMs }) => latencyMs), show: showSeconds },
};

export function reportOf(
  agent: string,
  samples: readonly Sample[],
): Omit<VariantsReport, "from" | "sampled" | "unread"> {
  const of = (name: string): Sample[] => samples.filter(({ variant }) => variant === name);
  const names = [...new Set([BASE, ...samples.map(({ variant }) => variant).sort()])];
  const variants = names.map((name): VariantReport => {
    const own = of(name);
    return {
      name,
      conversations: own.length,
      turns: own.flatMap(({ turns }) => turns).length,
      figures: mapValues(MEASURES, (measure) => estimate(measure.kind, talliesOf(measure, own))),
      ...(name !== BASE && compared(of(BASE), own)),
    };
  });
  return { version: VARIANTS_VERSION, agent, variants };
}

function compared(base: Sample[], own: Sample[]): Pick<VariantReport, "differences" | "verdict"> {
  const differences = mapValues(MEASURES, (measure) => {
    const found = independentDifference(measure.kind, [talliesOf(measure, base), talliesOf(measure, own)], 0.99);
    return (
      found && { ...found, clear: found.clear && found.units >= (measure.kind === "rate" ? ENOUGH_FOR_A_RATE : ENOUGH) }
    );
  });
  const directions = (["failures", "invalidCalls"] as const).map((name) =>
    directionOf(MEASURES[name], differences[name]),
  );
  const verdict = (["worse", "better"] as const).find((direction) => directions.includes(direction));
  const isTooFew = Math.min(base.length, own.length) < ENOUGH;
  return { differences, verdict: verdict ?? (isTooFew ? "too_few" : "no_clear_difference") };
}

function talliesOf(measure: Measure<Turn>, samples: readonly Sample[]): Tally[] {
  return samples.map(({ turns }) => sumTallies(turns.map(measure.tally)));
}
