import { callsOf, type Reply, textOf } from "../../core/journal.ts";
import { canonicalJson } from "../../core/json.ts";
import type { ToolSpec } from "../../core/spec.ts";
import { parseArguments } from "../../tools/schema/index.ts";
import type { Choice, ReplayedStep } from "./report.ts";

/** Holds a reply's calls to the schemas that its model was shown, so that `"3"` and `3` are the same choice. */
export async function choiceOf(reply: Reply, tools: readonly ToolSpec[] | undefined): Promise<Choice> {
  const calls = await Promise.all(
    callsOf(reply).map(async ({ tool, input, problem }): Promise<Choice["calls"][number]> => {
      const spec = tools?.find(({ name }) => name === tool);
      if (problem) return { tool, input, problem };
      if (!spec) return { tool, input, ...(tools && { problem: "There is no such tool." }) };
      // A pattern that only zod can compile leaves the arguments as they are.
      const mode = spec.policy.strict ? "strict" : "lenient";
      const parsed = await parseArguments(spec.schema, input, mode).catch(() => ({ ok: true as const, json: input }));
      return parsed.ok ? { tool, input: parsed.json } : { tool, input, problem: parsed.problem };
    }),
  );
  const ending = calls.length > 0 ? undefined : endingOf(reply);
  return { calls, text: textOf(reply), output: reply.output, ending, usage: reply.usage };
}

/** The order of a reply's calls is no choice, since they run at once. Nor is the wording of its text. */
export function differenceOf(recorded: Choice, replayed: Choice): ReplayedStep["difference"] {
  const differ = (view: (choice: Choice) => unknown): boolean =>
    canonicalJson([view(recorded)]) !== canonicalJson([view(replayed)]);
  if (differ(({ calls }) => calls.map(({ tool }) => tool).sort())) return "tools";
  if (differ(({ calls }) => calls.map(({ tool, input, problem }) => canonicalJson([tool, input, !problem])).sort()))
    return "arguments";
  if (differ(({ ending }) => ending)) return "ending";
  return differ(({ output }) => output) ? "output" : undefined;
}

function endingOf(reply: Reply): Choice["ending"] {
  if (reply.stop !== "end") return reply.stop === "length" ? "cut off" : "blocked";
  return reply.correction !== undefined || !textOf(reply) ? "unusable" : undefined;
}
