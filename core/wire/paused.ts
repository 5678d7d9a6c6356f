// An MCP call that has stopped short of its result: its server waits for the user's answers, or works on it as a task.
import { hashOf } from "../base/hash.ts";
import { isJsonObject, type Json, type JsonObject } from "../base/json.ts";
import type { Elicitation } from "../journal/request.ts";
import type { ConsentNeed } from "./consent.ts";

/** How long the questions of one attempt may stay open on a connection, since each of them holds a worker. */
export const HELD_QUESTIONS_MS = 3_600_000;
/** How many times a server may come back with questions in one call. */
export const MOST_ROUNDS = 20;

/** All that another worker needs to go on with the call. */
export interface Paused {
  /** What the user must answer first, under the server's own keys. */
  questions?: Record<string, Elicitation> | undefined;
  /** The answers that the server has yet to be sent, under the same keys. */
  replies?: Record<string, ElicitReply> | undefined;
  /** How many times the server has asked. */
  rounds: number;
  /** The server's own `requestState`, which goes back with the replies. */
  state?: string | undefined;
  /** The server refused the call until the user has opened its links. It takes the same call again, and no replies. */
  startsOver?: true | undefined;
  task?: RemoteTask | undefined;
  /** The user's grant has ended since the call began, so they must sign in before it can go on. */
  consent?: ConsentNeed | undefined;
}

/** Times are in epoch milliseconds. */
export interface RemoteTask {
  id: string;
  /** Set if the server has it under a session, which a later worker must join. */
  session?: McpSession | undefined;
  startedAt: number;
  /** When Outlast cancels it. The time that the user takes to answer is added. */
  dueAt: number;
  /** When the server may forget it. */
  expiresAt?: number | undefined;
  /** The keys of the questions that were answered. A server may list them a while longer. */
  answered?: string[] | undefined;
  /** The server has confirmed that it is cancelled. */
  cancelled?: true | undefined;
}

export interface McpSession {
  id: string;
  protocolVersion: string | undefined;
}

export type ElicitReply = { action: "accept"; content?: JsonObject } | { action: "decline" | "cancel" };

/** A question on an open connection. The attempt that holds it signals it, and queries for the reply. */
export interface HeldQuestion {
  callId: string;
  /** The same for the same question of a later attempt, which so gets the answer that was given. */
  key: string;
  /** Unset to take the question back. */
  asks?: { question: Elicitation; forMs: number };
}

/** The resources that a result has linked to, which the model may therefore read. */
export type Links = {
  server: string;
  /** The `linkHash` of each. */
  hashes: string[];
};

export function linkHash(uri: string): string {
  return hashOf(uri).slice(0, 16);
}

/** An attempt saves a task in its checkpoint as soon as it has the id, so that its death cannot lose that. */
export function pausedIn(checkpoint: Json | undefined): Paused | undefined {
  return isJsonObject(checkpoint) ? (checkpoint.mcpPaused as Paused | undefined) : undefined;
}

export function checkpointOf(paused: Paused): Json {
  return { mcpPaused: paused as unknown as Json };
}
