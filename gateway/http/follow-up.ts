// The routes that undo a turn, and that list and cancel wake-ups.
import { z } from "zod";
import { ownConversation, route } from "../route.ts";
import { undoReportSchema, wakeupSchema } from "../schemas.ts";
import { PATH, params, waitAtMost } from "./conversation.ts";
import * as schemas from "./schemas.ts";

const WAIT_MS = 25_000;

const undo = route({
  name: "undoTurn",
  method: "post",
  path: `${PATH}/undo`,
  summary: "Undo a turn's calls. The reply comes once that is done, or after 25 s. It is safe to repeat.",
  params,
  body: schemas.retrySchema,
  reply: undoReportSchema.partial().extend({ done: z.boolean() }),
  async handle({ params, body: { messageId } }, context) {
    const chat = await ownConversation(context, params);
    context.limiter.messages.take(context.caller);
    const report = await waitAtMost(context, WAIT_MS, (signal) => chat.turn(messageId).undo({ signal }));
    context.lists.requestsChanged(context.caller);
    return { done: report !== undefined, ...report };
  },
});

const wakeups = route({
  name: "listWakeups",
  method: "get",
  path: `${PATH}/wakeups`,
  summary: "The wake-ups that are set, the next one first",
  params,
  reply: z.object({ wakeups: z.array(wakeupSchema) }),
  async handle({ params }, context) {
    return { wakeups: await (await ownConversation(context, params)).wakeups() };
  },
});

const cancelWakeup = route({
  name: "cancelWakeup",
  method: "delete",
  path: `${PATH}/wakeups/{wakeupId}`,
  summary: "Cancel a wake-up. It does nothing to one that is gone.",
  params: params.extend({ wakeupId: schemas.messageId }),
  reply: schemas.doneSchema,
  async handle({ params }, context) {
    const chat = await ownConversation(context, params);
    context.limiter.messages.take(context.caller);
    await chat.cancelWakeup(params.wakeupId);
    return { ok: true } as const;
  },
});

export const FOLLOW_UP_ROUTES = [undo, wakeups, cancelWakeup];
