import { z } from "zod";
import { KeyError } from "../../core/key-error.ts";
import { checkServed, route } from "../route.ts";
import { conversationsSchema } from "../schemas.ts";

/** Temporal sorts by start and not by activity, so this many of each agent's newest are sorted here. */
const READ = 1000;

export const list = route({
  name: "listConversations",
  method: "get",
  path: "/conversations",
  summary: "Your conversations. The list lags by a moment.",
  query: z.strictObject({ agent: z.string().optional(), limit: z.coerce.number().int().min(1).max(READ).default(50) }),
  reply: conversationsSchema,
  async handle({ query: { agent, limit } }, visit) {
    const { client, agents, onError } = visit.options;
    const { prefix } = visit.caller;
    if (agent !== undefined) checkServed(visit, agent);
    // By id and not by actor, since the same actor's other conversations have no id that these routes can reach.
    const lists = (agent === undefined ? agents : [agent]).map((each) =>
      client.list({ agent: each, idPrefix: prefix, limit: READ }),
    );
    const own = (await Promise.all(lists)).flat().map((info) => {
      return { ...info, id: info.id.slice(prefix.length), title: info.title ?? "", at: info.activeAt };
    });
    const locked = own.find(({ unreadable }) => unreadable);
    if (locked) onError(new KeyError(`${locked.workflowId}: ${locked.unreadable}`));
    // A cancel that came ahead of any message has started a conversation with nothing in it.
    const begun = own.filter(({ title, actor, unreadable }) => title || actor || unreadable);
    return { conversations: begun.sort((a, b) => b.at.localeCompare(a.at)).slice(0, limit) };
  },
});
