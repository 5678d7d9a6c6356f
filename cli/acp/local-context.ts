import { ANONYMOUS } from "../../client/connection/actor.ts";
import { type Actor, type Client, type Conversation, ConversationError } from "../../client/index.ts";
import type { Config } from "../../core/define/config.ts";
import type { Caller } from "../../gateway/auth/caller.ts";
import { sharedContextOf } from "../../gateway/gateway.ts";
import { type GatewayOptions, resolveOptions } from "../../gateway/options.ts";
import type { RouteContext } from "../../gateway/route.ts";
import { actingFor, decider } from "../client.ts";
import { onGatewayError } from "../gateway.ts";
import { expectWorker } from "../output/waiting.ts";

export interface AcpOptions {
  agent: string;
  config?: string;
  actor?: string;
  tenant?: string;
  by?: string;
}

/**
 * The person at an editor reaches Temporal themselves, like any user of the command line. So they are the caller of a
 * gateway with no `auth`, and a session's id is the conversation's own, which the other commands take.
 */
export function localContext(client: Client, config: Config | undefined, given: AcpOptions): RouteContext {
  const { actor = ANONYMOUS } = actingFor(given);
  const caller: Caller = {
    actor,
    user: { id: decider(given.by ?? given.actor), tenant: actor.tenant, claims: {} },
    prefix: "",
    person: "",
    tenantClaim: "tenant",
    isApprover: true,
    isOperator: true,
    seesInternals: true,
  };
  const options = resolveOptions({
    client: limitedTo(client, actor),
    agents: [given.agent],
    mayApprove: config?.gateway?.mayApprove,
    limits: { streamsPerUser: 100, messagesPerMinute: 6000 },
    onError: onGatewayError,
  });
  const shared = sharedContextOf(options, new AbortController().signal);
  return { ...shared, caller, request: new Request("stdio:"), baseUrl: "", connection: undefined };
}

/** These ids have no prefix to keep actors apart, so the list and the start of a transcript check the owner. */
function limitedTo(client: Client, { id, tenant }: Actor): GatewayOptions["client"] {
  return {
    ...client,
    list: ({ agent, limit } = {}) => client.list({ agent, limit, actor: id, tenant }),
    conversationOf(workflowId, options): Conversation {
      const chat = client.conversationOf(workflowId, options);
      return {
        ...chat,
        send: (text, sending) => expectWorker(client).then(() => chat.send(text, sending)),
        async transcript(page) {
          if (page?.after !== undefined || (await chat.owner()) === id) return chat.transcript(page);
          throw new ConversationError("not_found", `${workflowId} belongs to another actor.`);
        },
      };
    },
  };
}
