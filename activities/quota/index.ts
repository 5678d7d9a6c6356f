import { setTimeout as delay } from "node:timers/promises";
import { ApplicationFailure } from "@temporalio/common";
import { hashOf } from "../../core/base/hash.ts";
import { type Agent, modelsOf } from "../../core/define/agent.ts";
import { withSubAgents } from "../../core/define/agent-tool.ts";
import type { Config } from "../../core/define/config.ts";
import { type Model, modelLabel, type Quota } from "../../core/define/model.ts";
import { variantNames, withVariant } from "../../core/define/variants.ts";
import type { Usage } from "../../core/journal/usage.ts";
import { type HandedBack, isHandedBack } from "../../core/wire/activities.ts";
import type { FailureDetails, ModelTask } from "../../core/wire/model.ts";
import type { Paced } from "../../core/wire/quota.ts";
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
  readonly #pacers = new Map<Model, { pacer: Pacer; maxTokens: number }>();

  constructor(config: Config, closing: AbortSignal) {
    this.#agents = new Map(Object.entries(withSubAgents(config).agents));
    this.#closing = closing;
  }

  async start(taskQueue: string, clients: Clients, warn: (message: string) => void): Promise<void> {
    const models = [...this.#agents.values()].flatMap((agent) =>
      [undefined, ...variantNames(agent)].flatMap((variant) => modelsOf(withVariant(agent, variant))),
    );
    const starts = [...new Set(models.map(keyOf))].map((key) => {
      const same = models.filter((model) => keyOf(model) === key);
      const name = `${taskQueue}/quota/${key}`;
      const pacer = new Pacer({ name, label: modelLabel(same[0] as Model), quota: lowestQuota(same) }, this.#closing);
      for (const model of same) this.#pacers.set(model, { pacer, maxTokens: describeModel(model).maxTokens });
      return pacer.start(new QueueServer(name, clients, this.#closing), warn);
    });
    await Promise.all(starts);
  }

  /** Runs a reply's or a summary's activity within its model's quota, or hands it back with the queue to wait in. */
  async within<Result extends { usage: Usage }>(
    task: Task,
    ask: () => Promise<Result | HandedBack>,
  ): Promise<Result | HandedBack> {
    const { quota } = task;
    const agent = this.#agents.get(task.agent);
    const model = agent && pickModel(agent, { variant: quota?.variant, models: [] }, task.model);
    const known = model && this.#pacers.get(model);
    if (!quota || !known || task.cancelled) return ask();
    const { pacer, maxTokens } = known;
    const { pace } = pacer;
    let { charged } = quota;
    let waitMs = 0;
    pacer.update();
    if (charged === undefined && pace.isOn) {
      const permit = pacer.admit(quota.priority, quota.tokens);
      if (!permit) return { handedBack: `The quota of ${modelLabel(model)} is in use.`, queue: pacer.queue };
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

function lowestQuota(models: Model[]): Quota {
  const lowest = (name: keyof Quota): number | undefined => {
    const stated = models.flatMap(({ options }) => options.quota?.[name] ?? []);
    return stated.length > 0 ? Math.min(...stated) : undefined;
  };
  return { requestsPerMinute: lowest("requestsPerMinute"), tokensPerMinute: lowest("tokensPerMinute") };
}
