// The routes that say who the caller is, and which agents and conversations they have.

import { z } from "zod";
import type { ConversationInfo } from "../../client/index.ts";
import { MAX_LISTED } from "../lists.ts";
import { checkServed, type RouteContext, route } from "../route.ts";
import { agentsSchema, conversationsSchema, meSchema } from "./schemas.ts";

const me = route({
  name: "getMe",
  method: "get",
  path: "/me",
  summary: "Who you are to this gateway",
  reply: meSchema,
  handle: async (_, { caller: { user, isApprover, isOperator, seesInternals }, options }) => ({
    id: user.id,
    tenant: user.tenant,
    authenticated: options.auth !== undefined,
    isApprover,
    isOperator,
    temporalUi: seesInternals ? options.temporalUi?.replace(/\/$/, "") : undefined,
  }),
});

const agents = route({
  name: "listAgents",
  method: "get",
  path: "/agents",
  summary: "The agents that you can talk to",
  reply: agentsSchema,
  handle: async (_, { options }) => ({ agents: options.agents.map((name) => ({ name })) }),
});

const list = route({
  name: "listConversations",
  method: "get",
  path: "/conversations",
  summary: "Your conversations. The list lags by a moment.",
  query: z.strictObject({
    agent: z.string().optional(),
    limit: z.coerce.number().int().min(1).max(MAX_LISTED).default(50),
  }),
  reply: conversationsSchema,
  handle: async ({ query }, context) => ({ conversations: await ownConversations(context, query) }),
});

export const ACCOUNT_ROUTES = [me, agents, list];

/** The caller's conversations, the last active first, each under the caller's own id for it. */
export async function ownConversations(
  context: RouteContext,
  { agent, limit }: { agent?: string | undefined; limit: number },
): Promise<(ConversationInfo & { title: string; at: string })[]> {
  const { options, caller, lists } = context;
  if (agent !== undefined) checkServed(context, agent);
  const all = (agent === undefined ? options.agents : [agent]).map((each) => lists.conversations(caller, each));
  // A cancel that came ahead of any message has started a conversation with nothing in it.
  const begun = (await Promise.all(all)).flat().filter(({ title, actor, unreadable }) => title || actor || unreadable);
  const conversations = [];
  for (const info of begun.sort((a, b) => b.activeAt.localeCompare(a.activeAt))) {
    const id = await ownIdOf(context, info);
    if (id !== undefined) conversations.push({ ...info, id, title: info.title ?? "", at: info.activeAt });
    if (conversations.length === limit) break;
  }
  return conversations;
}

/** The caller's id for a conversation of the same person, unless it is in another tenant. */
async function ownIdOf({ caller, preTenant }: RouteContext, info: ConversationInfo): Promise<string | undefined> {
  const { prefix, person, user } = caller;
  if (info.tenant !== undefined && info.tenant !== user.tenant) return undefined;
  if (info.id.startsWith(prefix)) return info.id.slice(prefix.length);
  if (info.unreadable || !info.id.startsWith(`${person}-`)) return undefined;
  const isOwn = info.tenant !== undefined || (await preTenant.isFor(caller, info.workflowId));
  return isOwn ? info.id.slice(person.length + 1) : undefined;
}
