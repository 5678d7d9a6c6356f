// What every contender is given. It imports nothing, since workflows of several packages bundle it.

export const MODEL = "us.anthropic.claude-sonnet-4-5-20250929-v1:0";
export const INSTRUCTIONS = "Look up records.";
export const DESCRIPTION = "Look up record n.";
export const RESULT_BYTES = 4096;
export const MOST_STEPS = 5000;

export function record({ n }: { n: number }): { n: number; text: string } {
  return { n, text: `Record ${n}. `.padEnd(RESULT_BYTES, "lorem ipsum ") };
}

/** The number of the record in a tool's result, however that was encoded. It is 0 if there is none. */
export function numberIn(result: unknown): number {
  return Number(/Record (\d+)\./.exec(JSON.stringify(result ?? ""))?.[1] ?? 0);
}
