import { setTimeout as delay } from "node:timers/promises";
import { isGrpcServiceError, QueryNotRegisteredError, ServiceError } from "@temporalio/client";
import type { ConversationError } from "outlast";
import type { Arena } from "./arena.ts";
import { isBeforeUpgrade } from "./upgrade.ts";

export const TRY_MS = 20_000;

/** Tries again only where the client's own error says to. Answers and events must ride out an outage unaided. */
export async function persist<T>(arena: Arena, request: () => Promise<T>): Promise<T> {
  const { signal } = arena;
  for (;;) {
    try {
      return await despiteUpgrade(arena, request);
    } catch (error) {
      if (!hasCode(error, "unconfirmed") && (error as Error).name !== "UnavailableError") throw error;
    }
    await delay(200, undefined, { signal });
  }
}

/**
 * The last release's worker cannot replay a conversation that a new one has taken further, and its client then gives
 * up on a read. Neither can be changed now, so their users ask again.
 */
export async function despiteUpgrade<T>(arena: Arena, request: () => Promise<T>): Promise<T> {
  for (; isBeforeUpgrade(arena); await delay(500, undefined, { signal: arena.signal })) {
    try {
      return await request();
    } catch (error) {
      if (!(error instanceof QueryNotRegisteredError && error.message.includes("TMPRL1100"))) throw error;
      arena.count("reads that the last release failed");
    }
  }
  return request();
}

/** For a request that goes straight to Temporal, which may be down. */
export async function askTemporal<T>({ temporal, signal, note }: Arena, request: () => Promise<T>): Promise<T> {
  for (;;) {
    try {
      return await temporal.withDeadline(Date.now() + TRY_MS, request);
    } catch (error) {
      if (!(error instanceof ServiceError || isGrpcServiceError(error))) throw error;
      note(`asking Temporal again after: ${error.cause ?? error}`);
    }
    await delay(1000, undefined, { signal });
  }
}

/** The ids of the workflows that Temporal lists for this query. */
export function idsOf(arena: Arena, query: string): Promise<string[]> {
  return askTemporal(arena, async () => {
    const ids = new Set<string>();
    for await (const { workflowId } of arena.temporal.workflow.list({ query })) ids.add(workflowId);
    return [...ids];
  });
}

/** Errors go by their names, since the last release's client has classes of its own. */
export function hasCode(error: unknown, code: ConversationError["code"]): boolean {
  return error instanceof Error && error.name === "ConversationError" && (error as ConversationError).code === code;
}
