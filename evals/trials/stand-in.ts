import { currentRun } from "../../activities/workflow.ts";
import { DEFAULTS } from "../../core/base/defaults.ts";
import { ToolError } from "../../core/base/errors.ts";
import type { Json } from "../../core/base/json.ts";
import { isBuiltIn } from "../../core/base/names.ts";
import { formatTime } from "../../core/base/time.ts";
import type { Agent } from "../../core/define/agent.ts";
import type { Generate, Prompt } from "../../core/define/model.ts";
import type { AnyTool, Schema } from "../../core/define/tool.ts";
import { wrapModel } from "../../models/index.ts";
import { toJson } from "../../tools/results/to-json.ts";
import { parseArguments } from "../../tools/schema/index.ts";
import { RESULT_TYPE } from "../../tools/script/result-type.ts";
import type { CannedResult, CaseTurn } from "../cases/case.ts";
import type { Trial } from "../plan.ts";
import { fits } from "./match.ts";
import type { OfferedTool, ResolvedAgent } from "./resolve.ts";

/** One run of a trial, as the eval and its stand-in share it. */
export interface RunState {
  trial: Trial;
  /** The index of the turn that is running. */
  turn: number;
  used: Set<CannedResult>;
  /** The tools that were called and had no canned result. */
  uncanned: Set<string>;
  /** Spent in the model's attempts that gave a reply. */
  modelMs: number;
}

const NO_RESULT = "This tool has no result for that call.";

/**
 * An agent that shows its model what the real one would, and can do nothing. It is built up from named options, never
 * copied, so no function that acts on the world reaches the eval's worker, whatever options agents and tools gain.
 */
export async function standInFor(trials: readonly Trial[], stateOf: (workflowId: string) => RunState): Promise<Agent> {
  const { agent, model } = trials[0] as Trial;
  const { output, toolChoice, limits, onStepLimit, invalidCallsMessage, compaction, timeZone } = agent;
  const resolvedIn = ({ trial, turn }: RunState): ResolvedAgent => trial.resolved[turn] as ResolvedAgent;
  const hasNotes = trials.some((trial) => trial.case.turns.some(({ notes }) => notes !== undefined));
  return {
    ...{ output, toolChoice, limits, onStepLimit, invalidCallsMessage, compaction, timeZone },
    skills: agent.skills,
    toolSearch: toolSearchOf(trials),
    model: await wrapModel(model, (generate) => timed(generate, () => stateOf(currentRun().workflowId))),
    instructions: ({ workflowId }) => resolvedIn(stateOf(workflowId)).instructions,
    tools({ workflowId }) {
      const state = stateOf(workflowId);
      return Object.fromEntries(
        resolvedIn(state)
          .tools.filter(({ name }) => !isBuiltIn(name))
          .map((tool) => [tool.name, tool.script ?? cannedTool(tool, state)]),
      );
    },
    beforeTurn: hasNotes ? ({ workflowId }) => turnOf(stateOf(workflowId)).notes : undefined,
  };
}

/** A canned tool has lost what made it always offered, so it is named. */
function toolSearchOf(trials: readonly Trial[]): Agent["toolSearch"] {
  const turns = trials.flatMap(({ resolved }) => resolved);
  const names = turns.flatMap(({ always = [] }) => always.map(({ name }) => name)).filter((name) => !isBuiltIn(name));
  return turns.every(({ always }) => always) && { always: [...new Set(names)] };
}

function cannedTool(
  { name, description, input, effect, policy, maxResultBytes, undo, runs, returns }: OfferedTool,
  state: RunState,
): AnyTool {
  const run = async (value: unknown): Promise<Json | undefined> => {
    const fitting = new Set<CannedResult>();
    for (const each of turnOf(state).results.flat()) {
      if (each.tool === name && (await isFor(each, input, toJson(value).json))) fitting.add(each);
    }
    const canned = takeNearest(state, fitting);
    if (!canned && runs?.in === "handoff") return { handedTo: runs.agent };
    if (!canned) state.uncanned.add(name);
    if (!canned || canned.error !== undefined) throw new ToolError(canned?.error ?? NO_RESULT);
    return canned.result;
  };
  const validation = policy.strict ? "strict" : "lenient";
  return {
    description,
    input,
    effect,
    repeatable: policy.repeatable,
    maxResultBytes,
    validation,
    run,
    undo: undo && (() => {}),
    ...(returns && { [RESULT_TYPE]: returns }),
  };
}

/** A saved case has the arguments as the model wrote them, and a tool gets them after its schema's transforms. */
async function isFor({ input }: CannedResult, schema: Schema, value: Json): Promise<boolean> {
  if (input === undefined || fits(input, value)) return true;
  const parsed = await parseArguments(schema, input, "strict").catch(() => undefined);
  return parsed?.ok === true && fits(toJson(parsed.value).json, value);
}

/** The nearest scope with a result that fits decides. Its results are served in order, and the last one repeats. */
function takeNearest(state: RunState, candidates: ReadonlySet<CannedResult>): CannedResult | undefined {
  const fitting = turnOf(state)
    .results.map((scope) => scope.filter((canned) => candidates.has(canned)))
    .find((scope) => scope.length > 0);
  // A result for these very arguments comes before one for any.
  const closest = fitting?.some((canned) => canned.input) ? fitting.filter((canned) => canned.input) : fitting;
  const canned = closest?.find((each) => !state.used.has(each)) ?? closest?.at(-1);
  if (canned) state.used.add(canned);
  return canned;
}

function timed(generate: Generate, stateOf: () => RunState): Generate {
  return async (prompt, context) => {
    const [state, start] = [stateOf(), performance.now()];
    const generation = await generate(atCaseTime(prompt, state), context);
    state.modelMs += performance.now() - start;
    return generation;
  };
}

/** Puts each message's `time` in place of the clock's. It counts from the newest, since old ones may be compacted. */
function atCaseTime(prompt: Prompt, { trial, turn }: RunState): Prompt {
  if (trial.case.turns.every(({ time }) => time === undefined)) return prompt;
  const messages = structuredClone(prompt.messages);
  const stamps = messages.flatMap(({ parts }) =>
    parts.flatMap((part) => (part.type === "text" && part.aside && part.text.startsWith("[Time: ") ? part : [])),
  );
  for (const [age, stamp] of stamps.reverse().entries()) {
    const time = trial.case.turns[Math.max(0, turn - age)]?.time;
    if (time !== undefined) stamp.text = `[Time: ${formatTime(time, trial.agent.timeZone ?? DEFAULTS.timeZone)}]`;
  }
  return { ...prompt, messages };
}

function turnOf({ trial, turn }: RunState): CaseTurn {
  return trial.case.turns[turn] as CaseTurn;
}
