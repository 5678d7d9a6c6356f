import type { Conversation, Request } from "outlast/client";
import type { MockRequest } from "outlast/testing";
import type { World } from "../support/harness.ts";

export const call = (tool: string, input = {}) => ({ tool, input });

/** Waits until the conversation has that many open requests. */
export async function openRequests(chat: Conversation, count = 1): Promise<Request[]> {
  for await (const { type } of chat.events()) {
    const open = type === "request_opened" ? await chat.requests() : [];
    if (open.length >= count) return open;
  }
  throw new Error("The conversation ended with no request.");
}

/** The last request to the model that holds this text. */
export function lastWith({ mock }: World, text: string): MockRequest {
  return mock.requests.findLast(({ messages }) => JSON.stringify(messages).includes(text)) as MockRequest;
}
