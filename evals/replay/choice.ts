import { checkAnswer } from "../../activities/model/reply.ts";
import { canonicalJson } from "../../core/base/json.ts";
import { callsOf, type Reply, textOf } from "../../core/journal/entries.ts";
import type { AgentSpec } from "../../core/journal/spec.ts";
import { parseArguments } from "../../tools/schema/index.ts";
import type { Choice, ReplayedStep } from "./report.ts";

/** Holds a reply's calls to the schemas that its model was shown, so that `"3"` and `3` are the same choice. */
export async function choiceOf(reply: Reply, agent: AgentSpec | undefined): Promise<Choice> {
  const tools = agent?.tools;
  const calls = await Promise.all(
    callsOf(reply).map(async ({ tool, input, problem }): Promise<Choice["calls"][number]> => {
      const spec = tools?.find(({ name }) => name === tool);
      if (problem) return { tool, input, problem };
      if (!spec) return { tool, input, ...(tools && !agent.search && { problem: "There is no such tool." }) };
      // A pattern that only zod can compile leaves the arguments as they are.
      const mode = spec.policy.strict ? "strict" : "lenient";
      const parsed = await parseArguments(spec.schema, input, mode).catch(() => ({ ok: true as const, json: input }));
      return parsed.ok ? { tool, input: parsed.json } : { tool, input, problem: parsed.problem };
    }),
  );
  const ending = calls.length > 0 ? undefined : endingOf(reply);
  return { calls, text: textOf(reply), output: await outputOf(reply, agent), ending, usage: reply.usage };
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

/** The output as the model wrote it. The journal has it after the schema's transforms, which an export lacks. */
async function outputOf(reply: Reply, agent: AgentSpec | undefined): Promise<Choice["output"]> {
  if (reply.output === undefined) return undefined;
  const prompt = { system: "", messages: [], tools: [], toolChoice: "auto" as const, output: agent?.output };
  return (await checkAnswer(reply, { prompt, output: undefined })).output;
}

function endingOf(reply: Reply): Choice["ending"] {
  if (reply.stop !== "end") return reply.stop === "blocked" ? "blocked" : "cut off";
  return reply.correction !== undefined || !textOf(reply) ? "unusable" : undefined;
}
