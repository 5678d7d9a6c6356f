import type { Config } from "../core/define/config.ts";
import { HOOK_LIMITS } from "../core/define/hooks.ts";
import type { Model } from "../core/define/model.ts";
import { type Activities, ATTEMPTS, type CallResult, type CallTask } from "../core/wire/activities.ts";
import type { ModelTask, SummaryTask } from "../core/wire/model.ts";
import type { Stores } from "../stores/index.ts";
import { prepareAgents } from "./agent/agents.ts";
import { idleTimeoutOf } from "./agent/resolve.ts";
import { loadTools } from "./agent/tools.ts";
import { archiveInTemporal, archiveJournal } from "./archive.ts";
import { resolveAudited, writeAudit } from "./audit.ts";
import { toolActivity } from "./call/call.ts";
import { noteOnClaim } from "./call/claim.ts";
import { withdrawWorkflow } from "./call/withdraw.ts";
import { makeSignInLink } from "./consent.ts";
import { Contexts } from "./contexts.ts";
import { erase } from "./erase/index.ts";
import { Followers } from "./followers.ts";
import { deliverRunResult, deliverTurnEnd, notify } from "./hooks/callbacks.ts";
import { runHook } from "./hooks/hook.ts";
import { joinRun } from "./join.ts";
import { modelActivity } from "./model/model.ts";
import { summarize } from "./model/summary.ts";
import { chosenModel } from "./model/turn-model.ts";
import { withOwnAttempts } from "./own-attempts.ts";
import { remainsOf } from "./remains.ts";
import { findRetried } from "./retried.ts";
import { planRewind } from "./rewind.ts";
import { Scripts } from "./script/script.ts";
import type { Services } from "./services.ts";
import { isGone } from "./workflow.ts";

export interface WorkerActivities {
  /** Temporal gives `default` every activity type that has no function, which here is every tool. */
  activities: Activities & { default(task: CallTask): Promise<CallResult> };
  contexts: Contexts;
  /** The task's model, if a function chose it. */
  chosenModel(task: ModelTask | SummaryTask): Promise<Model | undefined>;
  followers: Followers;
  /** Closes every connection to an MCP server. */
  close(): Promise<void>;
}

export async function createActivities(
  config: Config,
  stores: Stores,
  warn = (message: string): void => process.emitWarning(message),
): Promise<WorkerActivities> {
  const agents = await prepareAgents(config, stores.blobs, warn);
  const life = new AbortController();
  const services: Services = {
    agents,
    contexts: new Contexts(),
    followers: new Followers(),
    stores,
    closing: life.signal,
  };
  const scripts = new Scripts(services);
  return {
    contexts: services.contexts,
    chosenModel: (task) => chosenModel(services, task),
    followers: services.followers,
    async close() {
      life.abort();
      await Promise.all([...agents.values()].map(({ servers }) => servers.close()));
    },
    activities: {
      "outlast.agent": (task) => withOwnAttempts(ATTEMPTS.agent, () => resolveAudited(services, task)),
      "outlast.tools": (task) => loadTools(services, task),
      "outlast.idleTimeout": ({ agent }) => idleTimeoutOf(services, agent),
      "outlast.model": (task) => modelActivity(services, task),
      "outlast.summary": (task) => withOwnAttempts(task.attempts ?? Infinity, () => summarize(services, task)),
      "outlast.hook": (task) => withOwnAttempts(HOOK_LIMITS.attempts, () => runHook(services, task)),
      "outlast.script": (task) => scripts.run(task),
      "outlast.notify": (task) => notify(services, task),
      "outlast.signIn": (task) => makeSignInLink(services, task),
      "outlast.result": (task) => deliverRunResult(config, task),
      "outlast.retried": findRetried,
      "outlast.remains": remainsOf,
      "outlast.turnEnd": (task) => deliverTurnEnd(services, task),
      "outlast.hasTurnEnd": async ({ agent }) => agents.get(agent)?.agent.onTurnEnd !== undefined,
      "outlast.claim": (task) => noteOnClaim(services, task),
      "outlast.archive": (task) => archiveJournal(services, task),
      "outlast.archiveInTemporal": archiveInTemporal,
      "outlast.rewind": (task) => planRewind(services, task),
      "outlast.isGone": ({ workflowId }) => isGone(workflowId),
      "outlast.withdraw": withdrawWorkflow,
      "outlast.join": joinRun,
      "outlast.erase": (task) => erase(services, task),
      "outlast.audit": (task) => writeAudit(services, task),
      default: (task) => toolActivity(services, task),
    },
  };
}
