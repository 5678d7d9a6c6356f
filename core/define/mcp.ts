import type { Json } from "../base/json.ts";
import type { Duration } from "../base/time.ts";
import type { McpOAuth } from "./oauth.ts";
import type { Actor, JsonSchema, MaybePromise, ToolOptions } from "./tool.ts";

/** MCP servers, under the names that errors, hooks and `credentials` know them by. */
export type McpServers = { readonly [name: string]: McpServer };

export type McpServer = McpHttpServer | McpStdioServer;

export interface McpHttpServer extends McpOptions {
  /** The server's streamable HTTP endpoint. */
  url: string;
  /** Headers for each request. */
  headers?: { readonly [name: string]: string };
  /**
   * `"actor"` sends the actor's token as the bearer. Without it, the server is sent no token.
   * @see docs/reference/identity.md
   */
  auth?: "actor";
  /** Gets the bearer token by OAuth, in place of `auth`. @see docs/reference/mcp-oauth.md */
  oauth?: McpOAuth;
}

export interface McpStdioServer extends McpOptions {
  /** The program. It is not run through a shell. */
  command: string;
  /** The program's arguments. */
  args?: readonly string[];
  /**
   * Variables for the program. It inherits only `HOME`, `LOGNAME`, `PATH`, `SHELL`, `TERM`, `USER` and the proxy
   * variables.
   */
  env?: { readonly [name: string]: string };
  /** The folder that the program runs in. Default: the worker's. */
  cwd?: string;
  /** Only an HTTP server can be sent the actor's token. */
  auth?: never;
  oauth?: never;
}

export interface McpOptions {
  /**
   * Fails the turn with `agent_failed` if this server's tools cannot be listed, after three attempts in an outage.
   * Otherwise the turn goes on without them. Default `false`.
   */
  required?: boolean;
  /** Tools that the model is not told of and cannot call. Hooks can. */
  hide?: readonly string[];
  /** The only tools that the model is told of. The others are hidden, as with `hide`. */
  only?: readonly string[];
  /**
   * Arguments that come from the actor, in every tool that has them. The model neither sees nor sets them.
   * @see docs/reference/identity.md#arguments-from-the-actor
   */
  inject?: Inject;
  /**
   * Options for all of the server's tools: `effect`, `repeatable`, `timeout`, `retry`, `needsApproval`,
   * `requestTimeout`, `check`, `rateLimit`, `validation` and `maxResultBytes`.
   */
  defaults?: Pick<McpToolOptions, (typeof SERVER_WIDE)[number]>;
  /**
   * Options for single tools, by the server's own names: `inject`, and any of `defineTool`'s but `input`, `hidden`,
   * `inline`, `browser` and `run`. They win over `defaults` and the server's hints.
   */
  tools?: { readonly [name: string]: McpToolOptions };
  /**
   * What to do when the server asks for input. `"ask"` asks the user, and `"decline"` declines. `"defaults"` accepts a
   * form whose defaults cover its required fields. Default `"ask"`.
   * @see docs/reference/mcp-questions-and-tasks.md
   */
  elicitation?: "ask" | "decline" | "defaults";
  /**
   * The protocol to speak: `"2025-11-25"` or `"2026-07-28"`. Default: that of 2025, unless the server refuses it or
   * keeps no HTTP session.
   * @see docs/reference/mcp-questions-and-tasks.md
   */
  protocol?: "2025-11-25" | "2026-07-28";
  /** The time limit for connecting and listing all of the server's tools, up to `"60s"`. Default `"10s"`. */
  listTimeout?: Duration;
  /** How long a worker caches an actor's list of tools. Default `"1m"`. */
  listCache?: Duration;
  /**
   * Makes all actors of a tenant use one connection or process, and so share any state that the server keeps for it.
   * Default `false`.
   */
  shared?: boolean;
  /** The most connections that each worker keeps open for this agent. Default: 100 over HTTP, or 8 over stdio. */
  maxConnections?: number;
  /** An unused connection is closed after this long. Default `"5m"`. */
  idleTimeout?: Duration;
}

export type Inject = { readonly [argument: string]: (actor: Actor) => Json | undefined };

export interface McpToolOptions
  extends Partial<Omit<ToolOptions<JsonSchema, unknown>, "input" | "hidden" | "inline" | "browser">> {
  /** Added to the server's `inject`. */
  inject?: Inject;
}

/** The tool options that suit a tool of any effect and any schema. */
export const SERVER_WIDE = [
  "effect",
  "repeatable",
  "timeout",
  "retry",
  "needsApproval",
  "requestTimeout",
  "check",
  "rateLimit",
  "validation",
  "maxResultBytes",
] as const;

/** Supplies a bearer token when a conversation has none, or the server has refused the one that it has. */
export type Credentials = (
  actor: Actor,
  server: string,
  context: { signal: AbortSignal },
) => MaybePromise<string | undefined>;

/** Where an MCP tool lives, under the server's own name for it. */
export interface McpOrigin {
  server: string;
  tool: string;
}
