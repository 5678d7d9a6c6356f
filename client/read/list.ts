import { z } from "zod";
import { countOption, optionsObject } from "../../core/checks/options.ts";
import { type ConversationStatus, STATUSES } from "../../core/wire/search.ts";
import { issuerInput } from "../connection/actor.ts";
import { agentInput, checkInput, idInput, invalidInput } from "../connection/input.ts";
import type { Session } from "../connection/session.ts";
import {
  type ConversationInfo,
  conversations,
  onUnreadableInput,
  positionInput,
  type UnreadableOptions,
} from "./visibility.ts";

/** Each filter is an exact match. */
export interface ListOptions extends UnreadableOptions {
  agent?: string | undefined;
  /** With `agent`: only those whose id starts so. */
  idPrefix?: string | undefined;
  /** An actor's id. Without `tenant`, it means the actor who has none. */
  actor?: string | undefined;
  tenant?: string | undefined;
  /** Needed with `actor` only where gateways of several issuers have a user of that id. */
  issuer?: string | undefined;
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

const listInput = optionsObject({
  agent: agentInput.optional(),
  idPrefix: idInput.optional(),
  actor: idInput.optional(),
  tenant: idInput.optional(),
  issuer: issuerInput.optional(),
  status: z.enum(STATUSES).optional(),
  model: z.string().min(1).optional(),
  variant: z.string().min(1).optional(),
  open: z.boolean().optional(),
  since: z.date().optional(),
  limit: countOption.optional(),
  after: positionInput.optional(),
  onUnreadable: onUnreadableInput,
}).refine(({ agent, idPrefix }) => agent !== undefined || idPrefix === undefined, "idPrefix needs agent");

export async function listConversations(session: Session, options: ListOptions): Promise<ConversationInfo[]> {
  const { limit = 100, after, onUnreadable: _, ...filter } = checkInput(listInput, options, "list");
  const found: ConversationInfo[] = [];
  for await (const info of conversations(session, filter, { after, onUnreadable: options.onUnreadable })) {
    if (found.push(info) >= limit) break;
  }
  const issuers = new Set(found.flatMap(({ issuer }) => issuer ?? []));
  if (filter.actor === undefined || issuers.size <= 1) return found;
  throw invalidInput(
    `list.actor: several issuers have a user of that id. Name one as issuer: ${[...issuers].join(", ")}`,
  );
}
