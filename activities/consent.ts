import { DEFAULTS } from "../core/base/defaults.ts";
import { causeOf } from "../core/base/text.ts";
import { toMs } from "../core/base/time.ts";
import type { HandedBack } from "../core/wire/activities.ts";
import type { ConsentResult, ConsentTask } from "../core/wire/consent.ts";
import { isFinal } from "../tools/mcp/failure.ts";
import { noSuchAgent } from "./agent/agents.ts";
import { callerOf } from "./agent/resolve.ts";
import { expectedFailure } from "./failures.ts";
import { withHeartbeat } from "./heartbeat.ts";
import type { Services } from "./services.ts";
import { currentRun } from "./workflow.ts";

/** Makes the link at which an actor signs in to an MCP server. */
export function makeSignInLink({ agents, stores }: Services, task: ConsentTask): Promise<ConsentResult | HandedBack> {
  return withHeartbeat(async () => {
    const { need, requestId } = task;
    const served = agents.get(task.agent);
    if (!served) return noSuchAgent(agents, task.agent);
    const source = await served.servers.oauthOf(need.server);
    if (!source) return { handedBack: "No worker has `oauth` for that server any more." };
    const waitMs = task.waitMs ?? toMs(served.agent.requestTimeout ?? DEFAULTS.requestTimeout);
    const asker = { workflowId: currentRun().workflowId, requestId, expiresAt: Date.now() + waitMs };
    const link = await source.link(callerOf(stores, task), need, asker).catch((error: unknown) => {
      throw expectedFailure({ message: causeOf(error, 1000), nonRetryable: isFinal(error) });
    });
    return link ? { ...link, waitMs } : { signedIn: true };
  });
}
