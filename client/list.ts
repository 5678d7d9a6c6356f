import { z } from "zod";
import { countOption, optionsObject } from "../core/options.ts";
import type { Request } from "../core/request.ts";
import { type ConversationStatus, STATUSES } from "../core/search.ts";
import { requestOf } from "../core/unknown.ts";
import { ANONYMOUS } from "./actor.ts";
import { waitingIn } from "./conversation.ts";
import { agentInput, checkInput, idInput } from "./input.ts";
import type { Session } from "./session.ts";
import { listUnknown } from "./unknown.ts";
import { type ConversationInfo, conversations, placeInput } from "./visibility.ts";

export type { ConversationInfo } from "./visibility.ts";

/** Each filter is an exact match. */
export interface ListOptions {
  agent?: string | undefined;
  /** With `agent`: only those whose id starts so. */
  idPrefix?: string | undefined;
  /** An actor's id. */
  actor?: string | undefined;
  status?: ConversationStatus | undefined;
  /** A model's label, such as `bedrock:<id>`. */
  model?: string | undefined;
  variant?: string | undefined;
  /** Only those that are open, or only those that have ended. */
  open?: boolean | undefined;
  /** Only those whose newest run started then or later. */
  since?: Date | undefined;
  /** Default 100. */
  limit?: number | undefined;
  /** The `cursor` of the last conversation of the page before, which had the same filters. */
  after?: string | undefined;
}

export interface OpenRequest extends Request {
  workflowId: string;
  /** The id of the conversation's actor. */
  owner: string;
}

const ASKED_AT_ONCE = 8;

const listInput = optionsObject({
  agent: agentInput.optional(),
  idPrefix: idInput.optional(),
  actor: idInput.optional(),
  status: z.enum(STATUSES).optional(),
  model: z.string().min(1).optional(),
  variant: z.string().min(1).optional(),
  open: z.boolean().optional(),
  since: z.date().optional(),
  limit: countOption.optional(),
  after: placeInput.optional(),
}).refine(({ agent, idPrefix }) => agent !== undefined || idPrefix === undefined, "idPrefix needs agent");

export async function listConversations(session: Session, options: ListOptions): Promise<ConversationInfo[]> {
  const { limit = 100, after, ...filter } = checkInput(listInput, options, "list");
  const found: ConversationInfo[] = [];
  for await (const info of conversations(session, filter, after)) if (found.push(info) >= limit) break;
  return found;
}

/** What turns wait for, and then the unknown outcomes that none holds. */
export async function listRequests(session: Session): Promise<OpenRequest[]> {
  const [awaited, unknown] = await Promise.all([listAwaited(session), listUnknown(session)]);
  const held = new Set(awaited.map(({ id }) => id));
  const unsettled = unknown.map((holder) => ({
    workflowId: holder.workflowId,
    owner: holder.actor,
    ...requestOf(holder),
  }));
  return [...awaited, ...unsettled.filter(({ id }) => !held.has(id))];
}

/** A request's task also writes the status, so this list lags no more than a list of everything would. */
async function listAwaited(session: Session): Promise<OpenRequest[]> {
  const waiting: string[] = [];
  for await (const info of conversations(session, { status: "waiting" })) {
    // A sub-agent waits too, but its requests are counted at the top.
    if (info.requests > 0) waiting.push(info.workflowId);
  }
  const ask = async (workflowId: string): Promise<OpenRequest[]> => {
    const { requests, actorId: owner = ANONYMOUS.id } = await waitingIn({ session, workflowId });
    return requests.map((each) => ({ workflowId, owner, ...each }));
  };
  const found: OpenRequest[] = [];
  while (waiting.length > 0) found.push(...(await Promise.all(waiting.splice(0, ASKED_AT_ONCE).map(ask))).flat());
  return found;
}
