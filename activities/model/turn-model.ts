import { ConfigError } from "../../core/base/errors.ts";
import { causeOf } from "../../core/base/text.ts";
import type { TurnContext } from "../../core/define/agent.ts";
import { type Model, modelLabel } from "../../core/define/model.ts";
import { choosesModel } from "../../core/define/variants.ts";
import { type Entry, type EntryOf, lastOf, openingMessage } from "../../core/journal/entries.ts";
import { MODEL_CHANGED } from "../../core/journal/outage.ts";
import type { ModelTask } from "../../core/wire/model.ts";
import type { ServedAgent } from "../agent/agents.ts";
import { turnKeyOf } from "../agent/resolve.ts";
import { expectedFailure, logDetail } from "../failures.ts";
import { Heartbeat } from "../heartbeat.ts";
import type { Services } from "../services.ts";
import { currentRun } from "../workflow.ts";
import { pickModel } from "./generate.ts";

type Task = Pick<ModelTask, "turn" | "model" | "chosenFor" | "cancelled">;

/** The model that a task means. History has only its label, so a function that chose it runs again on a new worker. */
export async function modelFor(
  served: ServedAgent,
  task: Task,
  { context, signal }: { context: readonly Entry[]; signal: AbortSignal },
): Promise<Model> {
  const spec = task.cancelled ?? (lastOf(context, "agent") as EntryOf<"agent">).spec;
  if (!choosesModel(served.agent)) return pickModel(served.agent, spec, task.model);
  const { chosenFor } = task;
  if (!chosenFor)
    throw expectedFailure({ type: MODEL_CHANGED, message: "A function now chooses the model.", nonRetryable: true });

  const { actor } = chosenFor;
  const turn = async (): Promise<TurnContext> => {
    // The function may read the message, and a task that reads a cancelled reply has no context to find it in.
    if (task.cancelled) throw new Error("This worker has not chosen the turn's model.");
    const { text = "", schedule } = openingMessage(context, task.turn) ?? {};
    return { actor, message: text, schedule: structuredClone(schedule), workflowId: currentRun().workflowId, signal };
  };
  const choose = async (afresh: boolean): Promise<Model> => {
    const query = { turnKey: turnKeyOf({ actor, turn: task.turn }), turn, afresh };
    return pickModel(await served.chosen(chosenFor, query), spec, task.model);
  };
  try {
    const model = await choose(false);
    // This worker may remember a choice from before the turn was retried.
    return modelLabel(model) === spec.models[task.model]?.label ? model : await choose(true);
  } catch (error) {
    if (signal.aborted || task.cancelled) throw error;
    logDetail("warn", "The model could not be chosen", causeOf(error), error);
    const isFinal = error instanceof ConfigError;
    const message = `It could not be chosen again: ${causeOf(error, 1500)}`;
    throw expectedFailure({ type: isFinal ? "auth" : "unavailable", message, nonRetryable: isFinal });
  }
}

/** The task's model if a function chose it, for its quota. That is needed before the task's own heartbeats begin. */
export async function chosenModel(
  { agents, contexts }: Services,
  task: Task & Pick<ModelTask, "agent" | "at">,
): Promise<Model | undefined> {
  const served = agents.get(task.agent);
  if (!served || !task.chosenFor || task.cancelled) return undefined;
  const heartbeat = new Heartbeat({}, false);
  try {
    return await modelFor(served, task, { context: await contexts.at(task.at), signal: heartbeat.signal });
  } finally {
    heartbeat.stop();
  }
}
