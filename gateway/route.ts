import type { z } from "zod";
import type { Conversation } from "../client/index.ts";
import { workflowIdOf } from "../core/base/names.ts";
import { clip } from "../core/base/text.ts";
import { describeIssues } from "../core/checks/options.ts";
import type { ShownRequests } from "./a2a/shown.ts";
import type { PastRuns } from "./ag-ui/past-runs.ts";
import type { Caller } from "./auth/caller.ts";
import type { PreTenantConversations } from "./auth/pre-tenant.ts";
import type { Limiter } from "./limits.ts";
import type { Lists } from "./lists.ts";
import type { McpCalls } from "./mcp/calls.ts";
import type { ResolvedOptions } from "./options.ts";
import { Refusal, refusalOf } from "./refusal.ts";

const TITLE_LENGTH = 80;

/** What a route's handler gets beside its input: who is calling, and what all requests share. */
export interface RouteContext {
  options: ResolvedOptions;
  limiter: Limiter;
  lists: Lists;
  pastRuns: PastRuns;
  shownRequests: ShownRequests;
  mcpCalls: McpCalls;
  preTenant: PreTenantConversations;
  caller: Caller;
  /** Brings `caller` up to date, or refuses one who has signed out. Unset where only a token's expiry ends a sign-in. */
  checkCaller?: (() => Promise<void>) | undefined;
  request: Request;
  /** The gateway's address as the caller sees it, with no slash at its end. */
  baseUrl: string;
  /** Aborts when the gateway is closed. */
  closing: AbortSignal;
  /** Unset unless the server has handed over its response, as Hono's for Node does. */
  connection: { destroy(): void } | undefined;
}

/** What is known of a request before its caller is. */
export interface Arrival extends Pick<RouteContext, "options" | "request" | "baseUrl"> {
  /** The agent that the path names, which may not be served. */
  agent: string | undefined;
}

/**
 * A JSON document that anyone may read, since it says how to sign in. Until `isSignedIn`, it must not show which agents
 * there are. Undefined means that there is none.
 */
export interface PublicDocument {
  paths: readonly string[];
  read(at: Arrival, isSignedIn: boolean): object | undefined;
}

/** An endpoint. The router checks its input by these schemas, and /openapi.json is made from them. */
export interface Route<Params = unknown, Query = unknown, Body = unknown, Reply = unknown> {
  /** OpenAPI's `operationId`. */
  name: string;
  method: "get" | "post" | "delete";
  /** With parameters as `{name}`. */
  path: string;
  summary: string;
  params?: z.ZodType<Params>;
  query?: z.ZodType<Query>;
  /** The headers that it reads, each with its description. */
  headers?: Record<string, string>;
  body?: z.ZodType<Body>;
  /** Refuses a body with a number that JSON.parse would round, since it may be an amount or an id. */
  exactNumbers?: true;
  /** The body of the reply or, with `streams`, the data of each of its events. */
  reply: z.ZodType<Reply>;
  streams?: true;
  /** Its body may have `uploadBytes`. */
  takesFiles?: true;
  /** Its reply is a file's bytes. */
  givesFile?: true;
  /** The `WWW-Authenticate` of a 401, if it says more than `Bearer`. */
  challenge?(at: Arrival): string | undefined;
  handle(
    input: { params: Params; query: Query; body: Body },
    context: RouteContext,
  ): Promise<NoInfer<Reply> | Response>;
}

export function route<Params, Query, Body, Reply>(definition: Route<Params, Query, Body, Reply>): Route {
  return definition;
}

export function checked<T>(schema: z.ZodType<T>, value: unknown, where: string): T {
  const parsed = schema.safeParse(value);
  if (parsed.success) return parsed.data;
  throw new Refusal("invalid_input", describeIssues(parsed.error, where).slice(0, 2000));
}

/** What this caller is told of an error. The log gets any that is not their own. */
export function refusalFor({ caller, options }: RouteContext, error: unknown): Refusal {
  return refusalOf(error, { seesInternals: caller.seesInternals, log: options.onError });
}

/** The caller's conversation with that id. Every protocol must use it: its prefix is what keeps users apart. */
export async function ownConversation(
  context: RouteContext,
  { agent, id }: { agent: string; id: string },
  firstText = "",
): Promise<Conversation> {
  const { options, caller, preTenant } = context;
  checkServed(context, agent);
  const title = clip(firstText.slice(0, 1000).replace(/\s+/g, " ").trim(), TITLE_LENGTH) || undefined;
  const preTenantId = workflowIdOf(agent, `${caller.person}-${id}`);
  const isPreTenant = caller.user.tenant !== undefined && (await preTenant.take(caller, preTenantId));
  return options.client.conversationOf(isPreTenant ? preTenantId : workflowIdOf(agent, caller.prefix + id), {
    actor: caller.actor,
    title,
  });
}

export function checkServed({ options: { agents } }: RouteContext, agent: string): void {
  if (!agents.includes(agent))
    throw new Refusal("not_found", `There is no such agent. There are: ${agents.join(", ")}.`);
}
