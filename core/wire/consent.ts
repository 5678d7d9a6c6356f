import type { Actor } from "../define/tool.ts";
import type { Decision } from "../journal/request.ts";

/** An MCP server has turned a request away, and the actor must sign in to it. This holds no secret. */
export interface ConsentNeed {
  server: string;
  /** Those that the server asked for. */
  scopes: string[];
  /** Where the server said that its OAuth metadata is. */
  metadataUrl?: string | undefined;
  /** The sign-in whose grant was not enough, if there is one. */
  signIn?: string | undefined;
  /** The turn cannot go on without the server. */
  required?: boolean | undefined;
}

/** Asks a worker for the link of a request that the workflow is about to open. */
export interface ConsentTask {
  agent: string;
  actor: Actor;
  need: ConsentNeed;
  requestId: string;
  /** How long the link is to work. Default: the agent's `requestTimeout`. */
  waitMs?: number | undefined;
}

/** `signedIn` says that the actor has signed in since the server turned the request away. */
export type ConsentResult = { url: string; scopes: string[]; waitMs: number } | { signedIn: true };

/** What the callback of a sign-in signals to each conversation that waits for it. */
export type SignInEnd = Pick<Decision, "requestId" | "by" | "reason"> & { verdict: "resolved" | "denied" };
