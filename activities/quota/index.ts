import { setTimeout as delay } from "node:timers/promises";
import { ApplicationFailure } from "@temporalio/common";
import { hashOf } from "../../core/base/hash.ts";
import { type Agent, modelsOf } from "../../core/define/agent.ts";
import { withSubAgents } from "../../core/define/agent-tool.ts";
import type { Config } from "../../core/define/config.ts";
import { type Model, modelLabel, type Quota } from "../../core/define/model.ts";
import { choosesModel, variantNames, withVariant } from "../../core/define/variants.ts";
import type { Usage } from "../../core/journal/usage.ts";
import { type HandedBack, isHandedBack } from "../../core/wire/activities.ts";
import type { FailureDetails, ModelTask } from "../../core/wire/model.ts";
import type { ModelQueue, Paced } from "../../core/wire/quota.ts";
import { describeModel } from "../../models/index.ts";
import { quotaTokens } from "../../models/quota-tokens.ts";
import { pickModel, usageOfFailure } from "../model/generate.ts";
import { currentRun } from "../workflow.ts";
import { Pacer } from "./pacer.ts";
import { type Clients, QueueServer } from "./server.ts";

type Task = Pick<ModelTask, "agent" | "model" | "cancelled"> & Paced;

/** A worker's pacers: one for each model at each endpoint, which all the agents that use it share. */
export class Quotas {
  readonly #agents: ReadonlyMap<string, Agent>;
  readonly #closing: AbortSignal;
  readonly #pacers = new Map<string, { pacer: Pacer; quota: Quota; started: Promise<void> }>();
  #serving: { taskQueue: string; clients: Clients; warn(message: string): void } | undefined;

  constructor(config: Config, closing: AbortSignal) {
    this.#agents = new Map(Object.entries(withSubAgents(config).agents));
    this.#closing = closing;
  }

  async start(taskQueue: string, clients: Clients, warn: (message: string) => void): Promise<void> {
    const models = [...this.#agents.values()].flatMap((agent) =>
      [undefined, ...variantNames(agent)].flatMap((variant) => modelsOf(withVariant(agent, variant))),
    );
    this.#serving = { taskQueue, clients, warn };
    await Promise.all(models.map((model) => this.#pacerOf(model)));
  }

  /** A model that a function returns gets its pacer when this worker first meets it. */
  async #pacerOf(model: Model): Promise<Pacer | undefined> {
    if (!this.#serving) return undefined;
    const { taskQueue, clients, warn } = this.#serving;
    const key = keyOf(model);
    let shared = this.#pacers.get(key);
    if (!shared) {
      const [name, quota] = [`${taskQueue}/quota/${key}`, { ...model.options.quota }];
      const pacer = new Pacer({ name, label: modelLabel(model), quota }, this.#closing);
      shared = { pacer, quota, started: pacer.start(new QueueServer(name, clients, this.#closing), warn) };
      this.#pacers.set(key, shared);
    }
    // The pacer reads this same object.
    Object.assign(shared.quota, lowestQuota([shared.quota, model.options.quota ?? {}]));
    await shared.started;
    return shared.pacer;
  }

  /** The queue of an agent's first model, if batch work waits in it. More of that can join it without asking first. */
  batchQueueOf(name: string, variant: string | undefined): ModelQueue | undefined {
    const agent = this.#agents.get(name);
    if (!agent || choosesModel(agent)) return undefined;
    const pacer = this.#pacers.get(keyOf(pickModel(agent, { variant, models: [] }, 0)))?.pacer;
    return pacer?.hasBatchBacklog ? pacer.queue : undefined;
  }

  /**
   * Runs a reply's or a summary's activity within its model's quota, or hands it back with the queue to wait in.
   * `chosen` is its model, if a function chose that.
   */
  async within<Result extends { usage: Usage }>(
    task: Task,
    ask: () => Promise<Result | HandedBack>,
    chosen?: Model,
  ): Promise<Result | HandedBack> {
    const { quota } = task;
    const agent = this.#agents.get(task.agent);
    const isFixed = agent && !choosesModel(agent);
    const model = isFixed ? pickModel(agent, { variant: quota?.variant, models: [] }, task.model) : chosen;
    const pacer = model && (await this.#pacerOf(model));
    if (!quota || !model || !pacer || task.cancelled) return ask();
    const { maxTokens } = describeModel(model);
    const { pace } = pacer;
    let { charged } = quota;
    let waitMs = 0;
    await pacer.ready();
    const toQueue = { handedBack: `The quota of ${modelLabel(model)} is in use.`, queue: pacer.queue };
    if (pace.isOn && quota.priority === "batch" && pacer.isCrowded) return toQueue;
    if (pace.isOn && charged === undefined) {
      const permit = pacer.admit(quota.priority, quota.tokens);
      if (!permit) return toQueue;
      ({ charged, waitMs } = permit);
    }
    const settle = pace.reserve({ tokens: quota.tokens, maxTokens, charged });
    if (waitMs > 0) await delay(waitMs);
    if (pace.isOn) await pacer.space(quota.priority);

    const sent = pace.learned.begin(currentRun().workflowId, Date.now());
    const end = (outcome: "taken" | "throttled" | "failed", usage: Usage | undefined): void => {
      settle(usage ? quotaTokens(model, usage) : 0);
      pace.learned.end(sent, outcome, { now: Date.now(), workers: pace.workers });
      pacer.update();
    };
    try {
      const result = await ask();
      if (isHandedBack(result)) end("failed", undefined);
      else end("taken", result.usage);
      return result;
    } catch (error) {
      const isThrottled = error instanceof ApplicationFailure && error.type === "throttled";
      end(isThrottled ? "throttled" : "failed", usageOfFailure(error));
      if (isThrottled && pacer.queue.learned) (error.details?.[0] as FailureDetails).queue = pacer.queue;
      throw error;
    }
  }
}

/** A provider counts a quota for each model in each region. It is a hash, since a URL may hold a secret. */
function keyOf(model: Model): string {
  const { region, endpoint, baseURL } = model.options as Record<string, unknown>;
  return hashOf(modelLabel(model), { region, endpoint, baseURL }).slice(0, 12);
}

function lowestQuota(quotas: Quota[]): Quota {
  const lowest = (name: keyof Quota): number | undefined => {
    const stated = quotas.flatMap((quota) => quota[name] ?? []);
    return stated.length > 0 ? Math.min(...stated) : undefined;
  };
  return { requestsPerMinute: lowest("requestsPerMinute"), tokensPerMinute: lowest("tokensPerMinute") };
}
