import { type ActorName, actorKey } from "../base/actor.ts";
import { hashOf } from "../base/hash.ts";

export const ERASE_WORKFLOW_TYPE = "outlastErase";

/** A workflow that holds data for conversations has their tags in its memo under this key, so that erasing finds it. */
export const TAGS_MEMO_KEY = "outlastTags";

/** What to remove: a conversation, with `actor` only if it is theirs, or else all that an actor has. */
export type ErasureTarget =
  { workflowId: string; actor?: ActorName | undefined } | { workflowId?: undefined; actor: ActorName };

export type ErasureStart = { version: number } & ErasureTarget;

/** A conversation that began after `askedAt`, in epoch milliseconds, is a new one and is left alone. */
export type ErasureTask = ErasureTarget & { askedAt: number };

/** What `delete()` or `erase()` did. */
export interface Erasure {
  removed: {
    /** Sub-agents included. */
    conversations: number;
    /** The ids of the first 1,000 of those. */
    workflowIds: string[];
    /** Temporal's runs: of those conversations, their background calls, archives and claims. */
    runs: number;
    /** Attachments, whole results, archives and large payloads. */
    blobs: number;
    cachedResults: number;
    /** Those that `schedules.set` made for the actor. */
    schedules: number;
  };
  /** Up to 1,000. */
  kept: Kept[];
}

export interface Kept {
  /** May gain members. */
  what: "audit" | "key" | "unknown_outcome" | "turn_end" | "blobs" | "schedule" | "unreadable" | "workflow";
  /** The workflow id or the schedule's name, if it is about one. */
  id?: string | undefined;
  why: string;
}

export interface Owner {
  /** The conversation at the top, or a sub-agent for its own archives. */
  workflowId: string;
  actor: ActorName;
  taskQueue: string;
}

export function tagsOf({ workflowId, actor, taskQueue }: Owner): string[] {
  const actors = namesOf(actor).map((each) => actorTag(each, taskQueue));
  return [conversationTag(workflowId), ...actors];
}

export function conversationTag(workflowId: string): string {
  return hashOf(workflowId).slice(0, 16);
}

export function actorTag(actor: ActorName, taskQueue: string): string {
  return hashOf(actorKey(actor), taskQueue).slice(0, 16);
}

/** The names under which an actor can be erased: without the issuer, and with it if there is one. */
export function namesOf({ id, tenant, issuer }: ActorName): [ActorName, ...ActorName[]] {
  return issuer === undefined
    ? [{ id, tenant }]
    : [
        { id, tenant },
        { id, tenant, issuer },
      ];
}

export function isNamedBy(owner: ActorName, name: ActorName): boolean {
  return namesOf(owner).some((each) => actorKey(each) === actorKey(name));
}

export function cacheOwnerOf({ id, tenant }: ActorName): string {
  return actorKey({ id, tenant });
}
