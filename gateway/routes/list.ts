import { z } from "zod";
import { clip } from "../../core/text.ts";
import { checkServed, route } from "../route.ts";
import { conversationsSchema } from "../schemas.ts";

export const list = route({
  name: "listConversations",
  method: "get",
  path: "/conversations",
  summary: "Your conversations. The list lags by a moment.",
  query: z.strictObject({ agent: z.string().optional(), limit: z.coerce.number().int().min(1).max(200).default(50) }),
  reply: conversationsSchema,
  async handle({ query: { agent, limit } }, visit) {
    const { options, caller } = visit;
    if (agent !== undefined) checkServed(visit, agent);
    const all = await options.client.list({ agent, limit: 1000 });
    const own = all.filter((info) => info.id.startsWith(caller.prefix) && options.agents.includes(info.agent));
    own.sort((a, b) => b.runStartedAt.localeCompare(a.runStartedAt));
    const conversations = own.slice(0, limit).map(async (info) => {
      const [first] = await options.client.conversationOf(info.workflowId).transcript({ limit: 1 });
      const title = first?.type === "turn_started" ? clip(first.text, 80) : "";
      return { ...info, id: info.id.slice(caller.prefix.length), title, at: info.runStartedAt };
    });
    return { conversations: await Promise.all(conversations) };
  },
});
