import type { Json } from "../base/json.ts";
import type { Duration } from "../base/time.ts";
import type { McpOAuth } from "./oauth.ts";
import type { Actor, JsonSchema, MaybePromise, ToolOptions } from "./tool.ts";

/** MCP servers, under the names that errors, hooks and `credentials` know them by. */
export type McpServers = { readonly [name: string]: McpServer };

export type McpServer = McpHttpServer | McpStdioServer;

export interface McpHttpServer extends McpOptions {
  /** A streamable HTTP endpoint. */
  url: string;
  headers?: { readonly [name: string]: string };
  /** `"actor"` sends the actor's token as the bearer. Without it, the server is sent no token. */
  auth?: "actor";
  /** Gets the bearer by OAuth, in place of `auth`. */
  oauth?: McpOAuth;
}

export interface McpStdioServer extends McpOptions {
  /** The program. It is not run through a shell. */
  command: string;
  args?: readonly string[];
  /** Variables for the program. It inherits only HOME, LOGNAME, PATH, SHELL, TERM, USER and the proxy variables. */
  env?: { readonly [name: string]: string };
  cwd?: string;
  /** Only an HTTP server can be sent the actor's token. */
  auth?: never;
  oauth?: never;
}

export interface McpOptions {
  /** A turn fails if this server's tools cannot be listed. By default it goes on without them. */
  required?: boolean;
  /** Tools that the model is not told of and cannot call. Hooks can. */
  hide?: readonly string[];
  /** The only tools that the model is told of. The others are hidden, as with `hide`. */
  only?: readonly string[];
  /** Arguments that come from the actor, in every tool that has them. The model neither sees nor sets them. */
  inject?: Inject;
  /** Options for all of its tools. */
  defaults?: Pick<McpToolOptions, (typeof SERVER_WIDE)[number]>;
  /** Options for single tools, by the server's own names. They win over `defaults` and the server's hints. */
  tools?: { readonly [name: string]: McpToolOptions };
  /** When the server asks for input: ask the user (the default), decline, or answer with the form's default values. */
  elicitation?: "ask" | "decline" | "defaults";
  /** The protocol to speak. By default it is that of 2025, unless the server refuses it or keeps no HTTP session. */
  protocol?: "2025-11-25" | "2026-07-28";
  /** The time limit for connecting and listing all of the server's tools. Default `"10s"`. */
  listTimeout?: Duration;
  /** How long a worker caches an actor's list of tools. Default `"1m"`. */
  listCache?: Duration;
  /** All actors use one connection, and so share whatever the server keeps for it. By default each has its own. */
  shared?: boolean;
  /** The most connections that each worker keeps open. Default: 100 over HTTP, and 8 processes over stdio. */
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
