// The routes that say how a conversation stands, and that list and stop the calls which outlive their step.
import { z } from "zod";
import { ownConversation, route } from "../route.ts";
import { PATH, params } from "./conversation.ts";
import * as schemas from "./schemas.ts";

const statusSchema = z.object({
  title: z.string().optional(),
  open: z.boolean().describe("False once it has ended."),
  stalled: z.boolean().describe("It has work that no worker has taken or reported on for a few seconds."),
});

const callsSchema = z.object({
  calls: z.array(
    z.object({
      callId: z.string(),
      tool: z.string(),
      turn: z.string(),
      kind: z.string().describe("background, agent or call."),
    }),
  ),
});

export type Status = z.infer<typeof statusSchema>;
export type RunningCalls = z.infer<typeof callsSchema>;

const status = route({
  name: "getStatus",
  method: "get",
  path: `${PATH}/status`,
  summary: "Its title, whether it is open, and whether it waits for a worker. This needs no worker.",
  params,
  reply: statusSchema,
  handle: async ({ params }, context) => (await ownConversation(context, params)).describe(),
});

const calls = route({
  name: "listCalls",
  method: "get",
  path: `${PATH}/calls`,
  summary: "The calls in the background and the sub-agents that are running",
  params,
  reply: callsSchema,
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
