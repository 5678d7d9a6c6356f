// An agent that searches records only the tools that it has found. The others stay on the workers until they are named.
import { isCancellation } from "@temporalio/workflow";
import { FIND_TOOLS } from "../../core/base/names.ts";
import { COUNTS } from "../../core/base/sizes.ts";
import { type Call, callsOf } from "../../core/journal/entries.ts";
import { foundToolsOf, namesFoundIn, withFound } from "../../core/journal/found-tools.ts";
import { failure, type Outcome } from "../../core/journal/outcome.ts";
import type { ToolSpec } from "../../core/journal/spec.ts";
import { isHandedBack, type ToolsTask } from "../../core/wire/activities.ts";
import { activityFailure, offerActivity } from "../activities.ts";
import { recordWarnings } from "../record.ts";
import { actorOf, type Conversation, type ConversationView, specOf, type Turn, tokenOf } from "../state.ts";
import { openCalls, openReplyOf, stepEntries } from "./open-step.ts";

/** Before a step's calls. A model may know a tool from its instructions, a skill or an earlier turn, with no search. */
export function loadCalledTools(conversation: Conversation, turn: Turn): Promise<void> {
  const open = openCalls(conversation);
  const calls = callsOf(openReplyOf(conversation)).filter(({ id }) => open.includes(id));
  const names = calls.map(({ tool }) => tool);
  return loadTools(conversation, turn, names);
}

/** After a step's calls, so that no call's tool is taken away while it runs. */
export function loadSearchedTools(conversation: Conversation, turn: Turn): Promise<void> {
  const outcomes = stepEntries(conversation, "outcome");
  const inOrder = callsOf(openReplyOf(conversation)).flatMap(({ id }) =>
    outcomes.filter(({ callId }) => callId === id),
  );
  return loadTools(conversation, turn, namesFoundIn(inOrder));
}

/** What a new spec is to offer again, if the actor may still use it. A fork or a handoff goes by the last searches. */
export function namesToKeep({ journal }: ConversationView, isHandoff: boolean): string[] | undefined {
  const names =
    journal.spec && !isHandoff
      ? foundToolsOf(journal.spec).map(({ name }) => name)
      : [...new Set(namesFoundIn(journal.context))].slice(-COUNTS.foundTools);
  return names.length > 0 ? names : undefined;
}

/** It says the same of a hidden tool as of one that does not exist. */
export function notFound(turn: Turn, { tool }: Call): Outcome {
  if (turn.cancelled) return failure("cancelled", "Not run: the turn was cancelled.");
  return failure("unknown_tool", `There is no tool named ${JSON.stringify(tool)}. Search with ${FIND_TOOLS}.`);
}

async function loadTools(conversation: Conversation, turn: Turn, names: readonly string[]): Promise<void> {
  const { journal } = conversation;
  const spec = specOf(conversation);
  const missing = [...new Set(names)].filter((name) => !spec.tools.some((tool) => tool.name === name));
  if (missing.length === 0 || turn.cancelled) return;
  const loaded = await fetchTools(conversation, turn, missing.slice(0, COUNTS.toolsInRequest));
  if (loaded.length === 0) return;

  // The step's own tools come first, since the step still needs them to close.
  const called = callsOf(openReplyOf(conversation)).map(({ tool }) => tool);
  const named = (name: string): ToolSpec | [] => [...spec.tools, ...loaded].find((tool) => tool.name === name) ?? [];
  const next = withFound(spec, [...new Set([...called, ...names])].flatMap(named), journal.context);
  if (next.hash !== spec.hash) journal.append(turn.id, { type: "agent", spec: next });
}

/** A failure ends no turn. The model's call to such a tool asks for it again. */
async function fetchTools(conversation: Conversation, turn: Turn, names: string[]): Promise<ToolSpec[]> {
  const { state, journal } = conversation;
  const { clashes, deployGraceMs: graceMs } = specOf(conversation);
  const { seq, hash } = openReplyOf(conversation);
  const [actor, token] = [actorOf(conversation), tokenOf(conversation)];
  const task: ToolsTask = { agent: state.agent, actor, token, turn: turn.id, at: { seq, hash }, clashes, names };
  const options = {
    graceMs,
    summary: "loads tools",
    startToCloseTimeout: "90s",
    retry: { maximumAttempts: 3 },
  } as const;
  try {
    const result = await offerActivity("outlast.tools", task, options);
    if (!isHandedBack(result)) return result.tools;
    recordWarnings(journal, turn, [result.handedBack]);
  } catch (error) {
    if (!isCancellation(error))
      recordWarnings(journal, turn, [`Some tools could not be loaded: ${activityFailure(error).message}`]);
  }
  return [];
}
