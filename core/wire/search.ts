import type { ActorName } from "../base/actor.ts";
import { clip } from "../base/text.ts";

/**
 * - `running`: a turn, or a call in the background, is under way.
 * - `waiting`: a request is open.
 * - `failed`: the last turn ended in an error other than a cancel. The conversation may be open or closed.
 */
export const STATUSES = ["running", "waiting", "idle", "failed", "ended"] as const;

export type ConversationStatus = (typeof STATUSES)[number];

/** What a conversation can be found by. */
export interface SearchFields {
  agent: string;
  /** As `actorKeyword` gives it. */
  actor: string | undefined;
  status: ConversationStatus;
  /** The label of the model that is answering, or else of the last that did. */
  model?: string | undefined;
  variant?: string | undefined;
}

/** The search attribute of each field. All are keywords. */
export const ATTRIBUTES = {
  agent: "OutlastAgent",
  actor: "OutlastActor",
  status: "OutlastStatus",
  model: "OutlastModel",
  variant: "OutlastVariant",
} as const satisfies Record<keyof SearchFields, string>;

export const SEARCH_FIELDS = Object.keys(ATTRIBUTES) as (keyof SearchFields)[];

/** Where the namespace lacks the attributes, the fields are in the memo under this key. */
export const SEARCH_MEMO_KEY = "outlastFacts";

/** An owner who has a tenant or an issuer is in the memo under this key, as an ActorName. */
export const OWNER_MEMO_KEY = "outlastOwner";

/** The tenant has no attribute of its own, which namespaces would have to register. It goes first, to be searched for. */
export function actorKeyword({ id, tenant }: ActorName): string {
  return tenant === undefined ? id : `${tenant}/${id}`;
}

/** A visibility query that Temporal refuses unless it has all the attributes. */
export const PROBE_QUERY = SEARCH_FIELDS.map((field) => `${ATTRIBUTES[field]} = 'none'`).join(" AND ");

/** Temporal's SQL databases hold no longer keyword, and Postgres no NUL. */
export function keywordOf(text: string): string {
  return clip(text.replace(/\p{Cc}/gu, "\uFFFD"), 255);
}
