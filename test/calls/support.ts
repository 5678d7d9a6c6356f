import { type Actor, type ConversationEvent, defineTool, type Tool } from "outlast";
import type { Conversation } from "outlast/client";
import type { MockReply, MockRequest } from "outlast/testing";
import { z } from "zod";
import { next, ofType } from "../support/events.ts";
import type { World } from "../support/harness.ts";

export const Order = z.object({ order_id: z.string(), amount: z.number() });

export const order = (amount = 5, order_id = "A1") => ({ order_id, amount });

/** A `once` tool over `Order` that notes each run in `runs`. */
export function refundTool(options: Partial<Tool<typeof Order>> = {}) {
  const runs: z.infer<typeof Order>[] = [];
  const tool = defineTool({
    description: "Refund an order.",
    input: Order,
    effect: "once",
    ...options,
    run(input, context) {
      runs.push(input);
      return options.run ? options.run(input, context) : { refunded: input.amount };
    },
  });
  return { tool, runs };
}

export const call = (tool: string, input: unknown = order()) => ({ tool, input });

type Step = object | object[] | string;

/** A message that tells `obedient` what to reply: each step is a call, several calls, or a text. */
export const plan = (...steps: Step[]) => `Do ${JSON.stringify(steps)}`;

/** A model that plays the plan in the user's message, so that one worker serves many unrelated conversations. */
export function obedient({ text, step }: MockRequest): MockReply {
  const planned: Step = (text.startsWith("Do ") && JSON.parse(text.slice(3))[step]) || "Done.";
  return typeof planned === "string" ? planned : ({ calls: [planned].flat() } as MockReply);
}

export async function finished(source: { transcript(): Promise<ConversationEvent[]> }) {
  return ofType(await source.transcript(), "call_finished").sort((a, b) =>
    a.callId.localeCompare(b.callId, "en", { numeric: true }),
  );
}

/** Plays a plan in a new conversation. `told` is what the model read of each call. */
export async function play(world: World, steps: Step[], actor?: Actor) {
  const chat = world.newChat({ actor });
  const text = plan(...steps);
  const answer = await chat.ask(text);
  const statuses = answer.calls.map(({ status }) => status);
  return { chat, answer, statuses, calls: await finished(chat), told: toldOf(world, text) };
}

export function toldOf({ mock }: World, text: string): any[] {
  const { messages } = mock.requests.findLast(
    (request) => request.operation !== "ApplyGuardrail" && request.text === text,
  )!;
  return messages.flatMap(({ results }) => results.map(({ content }) => content));
}

/** Sends a plan, and waits for its first request to open. */
export async function untilRequest(chat: Conversation, ...steps: Step[]) {
  const text = plan(...steps);
  const turn = await chat.send(text);
  const { request } = await next(turn, "request_opened");
  return { chat, turn, request, text };
}
