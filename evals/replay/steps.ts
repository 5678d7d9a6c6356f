import { setTimeout } from "node:timers/promises";
import { attemptModel, isFinal, waitAskedBy } from "../../activities/model/generate.ts";
import { checkAnswer, replyOf } from "../../activities/model/reply.ts";
import { DEFAULTS } from "../../core/base/defaults.ts";
import { ConfigError } from "../../core/base/errors.ts";
import { READ_RESULT } from "../../core/base/names.ts";
import { backoffMs, resolveRetry } from "../../core/base/retry.ts";
import { causeOf } from "../../core/base/text.ts";
import type { Agent } from "../../core/define/agent.ts";
import { withSubAgents } from "../../core/define/agent-tool.ts";
import type { Config } from "../../core/define/config.ts";
import { type Model, ModelError, modelLabel, type Prompt } from "../../core/define/model.ts";
import { type EntryOf, entriesOf, openingMessage, type Reply } from "../../core/journal/entries.ts";
import { foundToolsOf } from "../../core/journal/found-tools.ts";
import type { AgentSpec, ToolSpec } from "../../core/journal/spec.ts";
import { type RecordedStep, recordedSteps } from "../../core/views/export-steps.ts";
import type { ConversationExport } from "../../core/wire/export.ts";
import { describeModel } from "../../models/index.ts";
import { agentFor, configuredModel, modelFor } from "../contender.ts";
import { inParallel } from "../in-parallel.ts";
import { type Resolver, withResolver } from "../trials/resolve.ts";
import { choiceOf, differenceOf } from "./choice.ts";
import type { ReplayOptions } from "./replay.ts";
import type { ReplayedStep } from "./report.ts";

interface Run {
  conversation: ConversationExport;
  options: ReplayOptions;
  /** Set for a variant. */
  resolve: Resolver | undefined;
  /** By the recorded reply's `seq`. */
  models: Map<number, Model>;
  /** Why the model gave up on an earlier step. The later ones would only wait out their retries too. */
  outage?: string;
}

export function replaySteps(conversation: ConversationExport, options: ReplayOptions): Promise<ReplayedStep[]> {
  const { config, token, variant, concurrency = 4, onProgress } = options;
  const all = (resolve?: Resolver): Promise<ReplayedStep[]> => {
    const run: Run = { conversation, options, resolve, models: modelsFor(conversation, options) };
    const progress = {
      done: 0,
      total: conversation.entries.filter(({ type, origin }) => type === "reply" && !origin).length,
    };
    onProgress?.({ ...progress });
    return inParallel(recordedSteps(conversation), concurrency, async (step) => {
      const replayed = await replayStep(run, step);
      progress.done += 1;
      onProgress?.({ ...progress });
      return replayed;
    });
  };
  return config && variant !== undefined ? withResolver({ config, token }, all) : all();
}

async function replayStep(run: Run, { number, reply, input }: RecordedStep): Promise<ReplayedStep> {
  const message = openingMessage(run.conversation.entries, reply.turn)?.text ?? "";
  const step = { number, turn: reply.turn, message, recorded: await choiceOf(reply, input?.spec) };
  if (!input) return { ...step, status: "skipped", note: "Part of its context has passed Temporal's retention." };
  if (reply.stop === "cut") return { ...step, status: "skipped", note: "The turn was stopped in mid-reply." };
  if (run.outage) return { ...step, status: "error", note: run.outage };

  const spec = isFirstAgents(run.conversation, reply) ? await specFor(run, input.spec, message) : input.spec;
  const model = run.models.get(reply.seq) as Model;
  try {
    const fresh = await askAgain(model, input.prompt(spec), { reply, spec, signal: run.options.signal });
    const replayed = await choiceOf(fresh, spec);
    const difference = differenceOf(step.recorded, replayed);
    const missing = input.missingFiles();
    const note = missing.length > 0 ? `The export lacks these attachments: ${missing.join(", ")}.` : undefined;
    return { ...step, status: difference ? "different" : "same", difference, replayed, note };
  } catch (error) {
    run.options.signal?.throwIfAborted();
    const isThisStep = error instanceof ModelError && ["overflow", "rejected", "malformed"].includes(error.kind);
    if (!isThisStep) run.outage = causeOf(error);
    return { ...step, status: "error", note: causeOf(error) };
  }
}

async function specFor({ conversation, options, resolve }: Run, spec: AgentSpec, message: string): Promise<AgentSpec> {
  const { agent, actorId = "anonymous", tenant } = conversation;
  const failure = `${agent} could not be prepared for ${actorId}, whose claims are not in the record`;
  const current = await resolve?.(
    { agent, variant: options.variant, actor: { id: actorId, tenant }, message },
    failure,
  );
  const instructions = options.instructions ?? current?.instructions ?? spec.instructions;
  if (!current) return { ...spec, instructions };
  const { always, skills, output, toolChoice } = current;
  const named = (name: string): ToolSpec | [] => current.tools.find((tool) => tool.name === name) ?? [];
  const found = foundToolsOf(spec).flatMap(({ name }) => named(name));
  const offered = always
    ? [...always, ...found.filter(({ name }) => !always.some((tool) => tool.name === name))]
    : current.tools;
  const tools = [...offered, ...spec.tools.filter(({ name }) => name === READ_RESULT)];
  return { ...spec, instructions, skills, tools, search: always && {}, output, toolChoice };
}

/** A variant and instructions are meant for the agent in the workflow id, and not for one that it handed over to. */
function isFirstAgents({ agent, entries }: ConversationExport, reply: EntryOf<"reply">): boolean {
  const handoff = entriesOf(entries, "handoff").findLast(({ seq, origin }) => seq < reply.seq && origin !== "restore");
  return (handoff?.to ?? agent) === agent;
}

function modelsFor(conversation: ConversationExport, options: ReplayOptions): Map<number, Model> {
  const config = options.config && withSubAgents(options.config);
  const isToday = config && options.variant !== undefined;
  const agent = isToday ? agentFor(config, conversation.agent, options) : config?.agents[conversation.agent];
  const replies = entriesOf(conversation.entries, "reply").filter(({ origin }) => !origin);
  const known = new Map<string | undefined, Model>();
  return new Map(
    replies.map((reply) => {
      const isNamed = options.model !== undefined || (isToday && isFirstAgents(conversation, reply));
      const label = isNamed ? undefined : reply.model;
      const model =
        known.get(label) ?? (isNamed ? modelFor(options, agent, config) : recordedModel(reply.model, agent, config));
      describeModel(model);
      known.set(label, model);
      return [reply.seq, model];
    }),
  );
}

/** A label does not say which server ran an `openai:` model, and a guess could send the conversation to another. */
function recordedModel(label: string, agent: Agent | undefined, config: Config | undefined): Model {
  if (label.startsWith("bedrock:") || configuredModel(label, agent, config))
    return modelFor({ model: label }, agent, config);
  throw new ConfigError(`The record does not say where ${label} runs. Give a config that uses it, or name a model.`);
}

interface Asked {
  /** The recorded reply. */
  reply: EntryOf<"reply">;
  spec: AgentSpec;
  signal: AbortSignal | undefined;
}

/** A step's reply as a worker would record it. With no Temporal to retry, the model's own policy is followed here. */
async function askAgain(model: Model, prompt: Prompt, { reply, spec, signal }: Asked): Promise<Reply> {
  const retry = resolveRetry(model.options.retry, DEFAULTS.model.retry);
  const context = { signal: signal ?? new AbortController().signal, onDelta: () => {} };
  const final = prompt.toolChoice === "none" || undefined;
  const task = { agent: "", at: reply, model: 0, turn: reply.turn, step: reply.step, round: 1, final };
  for (let attempt = 1; ; attempt++) {
    try {
      const generation = await attemptModel(model, prompt, context);
      const fresh = replyOf(generation, { model: modelLabel(model), task, limits: spec.limits, tools: spec.tools });
      return await checkAnswer(fresh, { prompt, output: undefined });
    } catch (error) {
      if (isFinal(error) || attempt >= retry.attempts) throw error;
      await setTimeout(waitAskedBy(error) ?? backoffMs(retry, attempt), undefined, { signal });
    }
  }
}
