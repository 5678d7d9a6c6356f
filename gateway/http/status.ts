// The routes that say how a conversation stands, and that list and stop the calls which outlive their step.
import { z } from "zod";
import { ownConversation, route } from "../route.ts";
import { PATH, params } from "./conversation.ts";
import * as schemas from "./schemas.ts";

const status = route({
  name: "getStatus",
  method: "get",
  path: `${PATH}/status`,
  summary: "Its title, whether it is open, and whether it waits for a worker. This needs no worker.",
  params,
  reply: schemas.statusSchema,
  handle: async ({ params }, context) => (await ownConversation(context, params)).describe(),
});

const calls = route({
  name: "listCalls",
  method: "get",
  path: `${PATH}/calls`,
  summary: "The calls in the background and the sub-agents that are running",
  params,
  reply: schemas.callsSchema,
  handle: async ({ params }, context) => ({ calls: await (await ownConversation(context, params)).children() }),
});

const cancelCall = route({
  name: "cancelCall",
  method: "post",
  path: `${PATH}/calls/{callId}/cancel`,
  summary: "Stop one of those. It does nothing to any other call.",
  params: params.extend({ callId: schemas.messageId }),
  body: z.strictObject({}),
  reply: schemas.doneSchema,
  async handle({ params }, context) {
    await (await ownConversation(context, params)).cancelCall(params.callId);
    return { ok: true } as const;
  },
});

export const STATUS_ROUTES = [status, calls, cancelCall];
