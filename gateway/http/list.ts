import { z } from "zod";
import type { ConversationInfo } from "../../client/index.ts";
import { LISTED } from "../lists.ts";
import { checkServed, route, type Visit } from "../route.ts";
import { conversationsSchema } from "./schemas.ts";

export const list = route({
  name: "listConversations",
  method: "get",
  path: "/conversations",
  summary: "Your conversations. The list lags by a moment.",
  query: z.strictObject({
    agent: z.string().optional(),
    limit: z.coerce.number().int().min(1).max(LISTED).default(50),
  }),
  reply: conversationsSchema,
  async handle({ query: { agent, limit } }, visit) {
    const { options, caller, lists } = visit;
    if (agent !== undefined) checkServed(visit, agent);
    const all = (agent === undefined ? options.agents : [agent]).map((each) => lists.conversations(caller, each));
    // A cancel that came ahead of any message has started a conversation with nothing in it.
    const begun = (await Promise.all(all))
      .flat()
      .filter(({ title, actor, unreadable }) => title || actor || unreadable);
    const conversations = [];
    for (const info of begun.sort((a, b) => b.activeAt.localeCompare(a.activeAt))) {
      const id = await ownIdOf(visit, info);
      if (id !== undefined) conversations.push({ ...info, id, title: info.title ?? "", at: info.activeAt });
      if (conversations.length === limit) break;
    }
    return { conversations };
  },
});

/** The caller's id for a conversation of the same person, unless it is in another tenant. */
async function ownIdOf({ caller, earlier }: Visit, info: ConversationInfo): Promise<string | undefined> {
  const { prefix, person, user } = caller;
  if (info.tenant !== undefined && info.tenant !== user.tenant) return undefined;
  if (info.id.startsWith(prefix)) return info.id.slice(prefix.length);
  if (info.unreadable || !info.id.startsWith(`${person}-`)) return undefined;
  const isOwn = info.tenant !== undefined || (await earlier.isFor(caller, info.workflowId));
  return isOwn ? info.id.slice(person.length + 1) : undefined;
}
