import { randomUUID } from "node:crypto";
import { z } from "zod";
import { ConversationError, UnavailableError } from "../core/base/errors.ts";
import { type Json, jsonBytes } from "../core/base/json.ts";
import { BY_OUTLAST } from "../core/base/names.ts";
import { SIZES } from "../core/base/sizes.ts";
import { formatBytes } from "../core/base/text.ts";
import { jsonValue } from "../core/checks/input-schemas.ts";
import { optionsObject } from "../core/checks/options.ts";
import type { Decision } from "../core/journal/request.ts";
import type { Updates } from "../core/wire/conversation.ts";
import { unknownIdOf } from "../core/wire/unknown.ts";
import { isNotFound } from "../temporal/grpc.ts";
import { noConversation, refusalIn } from "./connection/failures.ts";
import { checkInput, idInput, invalidInput } from "./connection/input.ts";
import { type Address, withLink } from "./connection/link.ts";
import { request } from "./connection/rpc.ts";
import { endedError, exists } from "./connection/runs.ts";

export interface Denial {
  /** Who decided. It is recorded, and the model reads it. */
  by: string;
  reason?: string | undefined;
  /** Your id for the reply that carried this answer. `request_answered` has it, so you can tell a repeat. */
  replyId?: string | undefined;
}

export interface DenyOptions extends Denial {
  /** Only puts a sign-in off, so the next turn that needs it asks again. Default `false`. */
  forNow?: boolean | undefined;
}

export interface Approval extends Denial {
  /** Runs the call with these arguments instead. They pass the schema and the tool's `check` again. */
  input?: Json | undefined;
}

export interface Settlement extends Denial {
  /** Whether the effect took place. */
  happened: boolean;
  /** What the call would have returned. */
  result?: Json | undefined;
}

/** Who decides, and why. */
export const who = { by: idInput, reason: z.string().max(2000).optional() };

const common = { ...who, replyId: idInput.optional() };

const INPUTS = {
  approved: { method: "approve", schema: optionsObject({ ...common, input: jsonValue.optional() }) },
  denied: { method: "deny", schema: optionsObject({ ...common, forNow: z.boolean().optional() }) },
  resolved: { method: "resolve", schema: optionsObject({ ...common, result: jsonValue }) },
  settled: {
    method: "settle",
    schema: optionsObject({ ...common, happened: z.boolean(), result: jsonValue.optional() }).refine(
      ({ happened, result }) => happened || result === undefined,
      "a call that did not happen has no result",
    ),
  },
};

/**
 * Closes a request as Outlast does when nobody is left to answer it. The workflow knows its own decisions by that name
 * and no nonce, and does not take them as proof that nothing was done.
 */
export function abandon(address: Address, requestId: string, reason: string): Promise<void> {
  return decide(address, { requestId, verdict: "denied", nonce: "" }, { by: BY_OUTLAST, reason });
}

/** Answers a request, once. Of two decisions that race, the loser gets `already_answered`. */
export async function decide(
  address: Address,
  { requestId, verdict, nonce }: { requestId: string; verdict: keyof typeof INPUTS; nonce?: string },
  options: Denial & Pick<Settlement, "result">,
): Promise<void> {
  const { session, workflowId } = address;
  const { method, schema } = INPUTS[verdict];
  checkInput(idInput, requestId, `${method}: the request's id`);
  if (options?.by === undefined) throw invalidInput(`${method}.by: say who decides, as in { by: "ann@example.com" }.`);
  const details = checkInput<Omit<Decision, "requestId" | "verdict">>(schema, options, method);
  const updateId = randomUUID();
  const decision: Updates["decide"] = { ...details, requestId, verdict, nonce: nonce ?? updateId };
  if (jsonBytes(decision) > SIZES.decision) {
    throw invalidInput(
      `The decision has ${formatBytes(jsonBytes(decision))}, and the limit is ${formatBytes(SIZES.decision)}.`,
    );
  }
  const sendTo = (id: string): Promise<unknown> => {
    const handle = session.temporal.workflow.getHandle(id);
    // With one update id for every try, a decision whose answer was lost is confirmed even after the workflow closes.
    return request(session, () => handle.executeUpdate("decide", { args: [decision], updateId }));
  };
  // An unknown outcome that no turn holds waits in a workflow of its own, which outlives its conversation.
  const sendToUnknown = async (error: unknown): Promise<unknown> => {
    if (!isNotFound(error) && refusalIn(error)?.code !== "not_found") throw error;
    const unknown = { session, workflowId: unknownIdOf(workflowId, requestId) };
    if (!/^req_[\da-f]{16}$/.test(requestId) || !(await exists(unknown))) throw error;
    return sendTo(unknown.workflowId).catch((own: unknown) => {
      throw isNotFound(own) ? new ConversationError("already_answered", `${requestId} was already settled.`) : own;
    });
  };
  try {
    await withLink(address, (link) => link.inOrder(() => sendTo(workflowId))).catch(sendToUnknown);
  } catch (error) {
    throw await explain(address, error);
  }
}

async function explain(address: Address, error: unknown): Promise<unknown> {
  if (isNotFound(error)) {
    return (await exists(address))
      ? endedError(address, "It has no open requests.")
      : noConversation(address.workflowId);
  }
  if (!(error instanceof UnavailableError)) return refusalIn(error) ?? error;
  const advice = "The decision may still arrive: see whether the request is open before deciding again.";
  return new ConversationError("unconfirmed", `${error.message} ${advice}`, { cause: error });
}
