import { z } from "zod";
import { TurnError } from "../../client/index.ts";
import { Deadline } from "../../core/base/abort.ts";
import type { Json } from "../../core/base/json.ts";
import { ownConversation, route } from "../route.ts";
import { shownTurnError } from "../shown.ts";
import { PATH, params } from "./conversation.ts";
import { messageId, turnSchema } from "./schemas.ts";

/** Under the idle timeout of common proxies. */
const LONGEST_WAIT_S = 25;
const STILL_RUNNING = Symbol("still running");

export const answer = route({
  name: "getAnswer",
  method: "get",
  path: `${PATH}/messages/{messageId}`,
  summary: "Wait for a message's answer. While it waits, it counts as a stream.",
  params: params.extend({ messageId }),
  query: z.strictObject({
    wait: z.coerce.number().min(1).max(LONGEST_WAIT_S).default(LONGEST_WAIT_S).describe("In seconds."),
  }),
  reply: turnSchema,
  async handle({ params, query }, visit) {
    const { caller, counters, closing, request } = visit;
    const turn = (await ownConversation(visit, params)).turn(params.messageId);
    const release = counters.openStream(caller);
    const ms = Math.min(query.wait * 1000, (caller.expiresAt ?? Infinity) - Date.now());
    try {
      const answer = await new Deadline(closing, request.signal)
        .in(ms, () => STILL_RUNNING)
        .run((signal) => turn.answer({ signal }));
      return { ended: true, ...answer, output: answer.output as Json | undefined };
    } catch (error) {
      if (error === STILL_RUNNING || request.signal.aborted) return { ended: false };
      if (!(error instanceof TurnError)) throw error;
      return { ended: true, ...error.partial, output: undefined, error: shownTurnError(visit, error) };
    } finally {
      release();
    }
  },
});
