import type { Config } from "../core/config.ts";
import type { Activities, CallResult, CallTask } from "../core/work.ts";
import type { Stores } from "../stores/index.ts";
import { prepareAgents } from "./agents.ts";
import { archiveJournal } from "./archive.ts";
import { runCall } from "./call.ts";
import { Contexts } from "./contexts.ts";
import { callModel } from "./model.ts";
import { notify } from "./notify.ts";
import { resolveAgent } from "./resolve.ts";
import type { Services } from "./services.ts";
import { summarize } from "./summary.ts";

export interface WorkerActivities {
  /** Temporal gives `default` every activity type that has no function, which here is every tool. */
  activities: Activities & { default(task: CallTask): Promise<CallResult> };
  contexts: Contexts;
}

export async function createActivities(config: Config, stores: Stores): Promise<WorkerActivities> {
  const services: Services = { agents: await prepareAgents(config, stores.blobs), contexts: new Contexts(), stores };
  return {
    contexts: services.contexts,
    activities: {
      "outlast.agent": (task) => resolveAgent(services, task),
      "outlast.model": (task) => callModel(services, task),
      "outlast.summary": (task) => summarize(services, task),
      "outlast.notify": (task) => notify(services, task),
      "outlast.archive": (task) => archiveJournal(services, task),
      default: (task) => runCall(services, task),
    },
  };
}
