import type { Counter } from "@opentelemetry/api";
import { BASE } from "../core/define/variants.ts";

/** Stands for any name that a model or a client made up. */
export const UNKNOWN = "(unknown)";
const OTHER = "(other)";
/** An MCP server or a `tools` function can offer new names without end. */
const MOST_TOOLS = 200;

export type AgentLabels = { agent: string; variant: string };

const tools = new Set<string>();
const zeroed = new WeakMap<Counter, Set<string>>();

export function agentLabels(agent: string, variant: string | undefined): AgentLabels {
  return { agent, variant: variant ?? BASE };
}

/** The label for a tool's name, which must come from the config or an MCP server and never from a model. */
export function toolLabel(name: string | undefined): string {
  if (name === undefined) return UNKNOWN;
  if (tools.size < MOST_TOOLS) tools.add(name);
  return tools.has(name) ? name : OTHER;
}

export function oneOf(known: readonly string[], value: unknown): string {
  return known.find((each) => each === value) ?? OTHER;
}

/**
 * Counts one of a closed set of values. The others start at 0, since Prometheus sees no increase in a series' first
 * sample, and would miss the first of each rare failure.
 */
export function countOneOf(
  counter: Counter,
  labels: Record<string, string>,
  { label, value, known }: { label: string; value: unknown; known: readonly string[] },
): void {
  const seen = zeroed.get(counter) ?? new Set();
  const key = JSON.stringify(labels);
  if (!seen.has(key)) for (const each of known) counter.add(0, { ...labels, [label]: each });
  zeroed.set(counter, seen.add(key));
  counter.add(1, { ...labels, [label]: oneOf(known, value) });
}
