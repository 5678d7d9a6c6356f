import type { z } from "zod";
import type { Conversation } from "../client/index.ts";
import { workflowIdOf } from "../core/base/names.ts";
import { clip } from "../core/base/text.ts";
import { describeIssues } from "../core/checks/options.ts";
import type { Caller } from "./auth/caller.ts";
import type { EarlierConversations } from "./auth/earlier.ts";
import type { Counters } from "./limits.ts";
import type { Lists } from "./lists.ts";
import type { ResolvedOptions } from "./options.ts";
import { Refusal } from "./refusal.ts";

const TITLE_LENGTH = 80;

/** One request that is being served. */
export interface Visit {
  options: ResolvedOptions;
  counters: Counters;
  lists: Lists;
  earlier: EarlierConversations;
  caller: Caller;
  request: Request;
  /** Aborts when the gateway is closed. */
  closing: AbortSignal;
  /** Unset unless the server has handed over its response, as Hono's for Node does. */
  connection: { destroy(): void } | undefined;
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
  /** Those that it reads, with what each means. */
  headers?: Record<string, string>;
  body?: z.ZodType<Body>;
  /** Refuses a body with a number that JSON.parse would round, since it may be an amount or an id. */
  exactNumbers?: true;
  /** The body of the reply or, with `streams`, the data of each of its events. */
  reply: z.ZodType<Reply>;
  streams?: true;
  handle(input: { params: Params; query: Query; body: Body }, visit: Visit): Promise<NoInfer<Reply> | Response>;
}

export function route<Params, Query, Body, Reply>(definition: Route<Params, Query, Body, Reply>): Route {
  return definition;
}

export function checked<T>(schema: z.ZodType<T>, value: unknown, where: string): T {
  const parsed = schema.safeParse(value);
  if (parsed.success) return parsed.data;
  throw new Refusal("invalid_input", describeIssues(parsed.error, where).slice(0, 2000));
}

/** The only way from a caller's words to a conversation, other than a request that their role lets them answer. */
export async function ownConversation(
  visit: Visit,
  { agent, id }: { agent: string; id: string },
  firstText = "",
): Promise<Conversation> {
  const { options, caller, earlier } = visit;
  checkServed(visit, agent);
  const title = clip(firstText.slice(0, 1000).replace(/\s+/g, " ").trim(), TITLE_LENGTH) || undefined;
  const earlierId = workflowIdOf(agent, `${caller.person}-${id}`);
  const isEarlier = caller.user.tenant !== undefined && (await earlier.take(caller, earlierId));
  return options.client.conversationOf(isEarlier ? earlierId : workflowIdOf(agent, caller.prefix + id), {
    actor: caller.actor,
    title,
  });
}

export function checkServed({ options: { agents } }: Visit, agent: string): void {
  if (!agents.includes(agent))
    throw new Refusal("not_found", `There is no such agent. There are: ${agents.join(", ")}.`);
}
