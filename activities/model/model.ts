import { cancellationDetails } from "@temporalio/activity";
import { modelLabel } from "../../core/define/model.ts";
import { type EntryOf, lastOf } from "../../core/journal/entries.ts";
import { NO_USAGE } from "../../core/journal/usage.ts";
import { nextSuspect } from "../../core/views/refused.ts";
import type { HandedBack } from "../../core/wire/activities.ts";
import type { ModelResult, ModelTask } from "../../core/wire/model.ts";
import { noSuchAgent, type ServedAgent } from "../agent/agents.ts";
import { auditBeside } from "../audit.ts";
import { type Heartbeat, withHeartbeat } from "../heartbeat.ts";
import type { Services } from "../services.ts";
import { cancelledReply, readReplyFromHeartbeat, whileRunning } from "./cancelled-reply.ts";
import { checkRefusal, type Generated, generateObserved, newWarnings, usageOfFailure } from "./generate.ts";
import { LiveText } from "./live-text.ts";
import { promptOf } from "./prompt.ts";
import { checkAnswer, replyOf } from "./reply.ts";
import { modelFor } from "./turn-model.ts";

/** `outlast.model` has two jobs under one recorded name: it asks the model, or after a cancel reads what it had said. */
export function modelActivity(services: Services, task: ModelTask): Promise<ModelResult | HandedBack> {
  return withHeartbeat(async (heartbeat) => {
    const served = services.agents.get(task.agent);
    if (!served) return noSuchAgent(services.agents, task.agent);
    if (task.cancelled)
      return readReplyFromHeartbeat(
        await modelFor(served, task, { context: [], signal: heartbeat.signal }),
        task,
        services,
      );
    const live = new LiveText(services, task, heartbeat);
    return askModel(services, task, { served, heartbeat, live }).finally(() => live.stop());
  });
}

/** One attempt at a step's reply. The request is built afresh from the journal, which the task only points into. */
async function askModel(
  { contexts, stores }: Services,
  task: ModelTask,
  { served, heartbeat, live }: { served: ServedAgent; heartbeat: Heartbeat; live: LiveText },
): Promise<ModelResult> {
  const context = await contexts.at(task.at);
  const audited = auditBeside(stores.audit, context, task.unaudited);
  const { spec } = lastOf(context, "agent") as EntryOf<"agent">;
  const model = await modelFor(served, task, { context, signal: heartbeat.signal });
  const prompt = await promptOf(context, { spec, task, blobs: stores.blobs });
  const { signal } = heartbeat;
  const checked = (error: unknown): Promise<never> =>
    nextSuspect(context, task.turn)
      ? checkRefusal(error, prompt, (probe) => generateObserved(model, probe, { task, signal, onDelta: () => {} }))
      : Promise.reject(error);
  let generation: Generated;
  try {
    generation = await whileRunning(task, () =>
      generateObserved(model, prompt, { task, signal, onDelta: live.add }).catch(checked),
    );
  } catch (error) {
    if (!cancellationDetails()?.cancelRequested) throw error;
    return cancelledReply(model, live.written, usageOfFailure(error) ?? NO_USAGE);
  }
  const reply = replyOf(generation, { model: modelLabel(model), task, limits: spec.limits, tools: spec.tools });
  if (task.attempt) reply.attempts = task.attempt;
  const { probeUsage } = generation;
  const warnings = newWarnings(model, generation, context);
  return {
    ...(await checkAnswer(reply, { prompt, output: served.agent.output })),
    ...(warnings.length > 0 && { warnings }),
    ...(probeUsage && { probeUsage }),
    ...(await audited()),
  };
}
