import { route } from "../route.ts";
import { agentsSchema, meSchema } from "./schemas.ts";

export const me = route({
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

export const agents = route({
  name: "listAgents",
  method: "get",
  path: "/agents",
  summary: "The agents that you can talk to",
  reply: agentsSchema,
  handle: async (_, { options }) => ({ agents: options.agents.map((name) => ({ name })) }),
});
