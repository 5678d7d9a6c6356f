import { cancellationDetails } from "@temporalio/activity";
import { modelLabel } from "../../core/define/model.ts";
import { type EntryOf, lastOf } from "../../core/journal/entries.ts";
import { NO_USAGE } from "../../core/journal/usage.ts";
import { nextSuspect } from "../../core/views/refused.ts";
import type { HandedBack } from "../../core/wire/activities.ts";
import type { ModelResult, ModelTask } from "../../core/wire/model.ts";
import { noSuchAgent } from "../agent/agents.ts";
import { auditBeside } from "../audit.ts";
import { withHeartbeat } from "../heartbeat.ts";
import type { Services } from "../services.ts";
import { checkAnswer } from "./answer.ts";
import { cutReply, replyInHeartbeat, type Written, whileRunning } from "./cut-reply.ts";
import { type Generated, generateObserved, newWarnings, pickModel, usageOfFailure } from "./generate.ts";
import { liveText } from "./live-text.ts";
import { promptOf } from "./prompt.ts";
import { checkRefusal } from "./refused-setup.ts";
import { replyOf } from "./reply.ts";

/** One attempt at a step's reply. The request is built afresh from the journal, which the task only points into. */
export function callModel({ agents, contexts, stores }: Services, task: ModelTask): Promise<ModelResult | HandedBack> {
  return withHeartbeat(async (heartbeat) => {
    const agent = agents.get(task.agent)?.agent;
    if (!agent) return noSuchAgent(agents, task.agent);
    if (task.cancelled) return replyInHeartbeat(pickModel(agent, task.cancelled, task.model), task);
    const sendLive = liveText(task, heartbeat, stores.live);
    const written: Written = { text: "", reasoning: "" };
    const onDelta: typeof sendLive = (kind, text) => {
      written[kind] += text;
      sendLive(kind, text);
    };
    const context = await contexts.at(task.at);
    const audited = auditBeside(stores.audit, context, task.unaudited);
    const { spec } = lastOf(context, "agent") as EntryOf<"agent">;
    const model = pickModel(agent, spec, task.model);
    const prompt = await promptOf(context, { spec, task, blobs: stores.blobs });
    const { signal } = heartbeat;
    const checked = (error: unknown): Promise<never> =>
      nextSuspect(context, task.turn)
        ? checkRefusal(error, prompt, (probe) => generateObserved(model, probe, { task, signal, onDelta: () => {} }))
        : Promise.reject(error);
    let generation: Generated;
    try {
      generation = await whileRunning(task, () =>
        generateObserved(model, prompt, { task, signal, onDelta }).catch(checked),
      );
    } catch (error) {
      if (!cancellationDetails()?.cancelRequested) throw error;
      return cutReply(model, written, usageOfFailure(error) ?? NO_USAGE);
    }
    const reply = replyOf(generation, { model: modelLabel(model), task, limits: spec.limits, tools: spec.tools });
    if (task.attempt) reply.attempts = task.attempt;
    const { probeUsage } = generation;
    const warnings = newWarnings(model, generation, context);
    return {
      ...(await checkAnswer(reply, { prompt, output: agent.output })),
      ...(warnings.length > 0 && { warnings }),
      ...(probeUsage && { probeUsage }),
      ...(await audited()),
    };
  });
}
