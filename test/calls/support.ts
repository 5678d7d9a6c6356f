import type { ActivityInterceptorsFactory } from "@temporalio/worker";
import { type Actor, type ConversationEvent, defineTool, type Tool } from "outlast";
import type { Conversation } from "outlast/client";
import type { MockReply, MockRequest } from "outlast/testing";
import { vi } from "vitest";
import { z } from "zod";
import { gate, next, ofType } from "../support/events.ts";
import type { World } from "../support/harness.ts";
import { resetBefore } from "../support/history.ts";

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

/** Settles a refund before its turn has read the claim, so that the settlement becomes the call's own outcome. */
export function settledEarly() {
  const settled = gate();
  const holdsTurn: ActivityInterceptorsFactory = ({ info }) => ({
    inbound: {
      async execute(input, next) {
        const result = await next(input);
        const isTurns = info.activityType === "outlast.claim" && info.workflowType === "outlastConversation";
        if (!isTurns || info.attempt > 1) return result;
        await settled.opened;
        throw new Error("The answer was lost.");
      },
    },
  });
  const { tool } = refundTool({ run: () => Promise.reject(new Error("Hung up.")) });
  async function play({ chat }: World) {
    const turn = await chat.send(plan(call("refund")));
    const request = await vi.waitUntil(async () => (await chat.unsettled())[0], { timeout: 30_000, interval: 100 });
    await chat.settle(request.id, { by: "dana", happened: false });
    settled.open();
    await turn.answer();
  }
  const worker = { interceptors: { activity: [holdsTurn] } };
  return { options: { model: obedient, agent: { tools: { refund: tool } }, worker }, play };
}

/** Resets a conversation while its background refund waits in `check`, so that the call goes on under another id. */
export function renumbered() {
  const [checking, adopted] = [gate(), gate()];
  let checks = 0;
  const { tool, runs } = refundTool({
    background: { after: "1m" },
    // The first check admits the call, and the second is its own workflow's.
    check: () => (++checks === 2 ? Promise.resolve(checking.open()).then(() => adopted.opened) : undefined),
    run: () => Promise.reject(new Error("Hung up.")),
  });
  // The failed attempt is an entry of the journal, so the call after it has another number.
  const model: MockReply[] = [{ calls: [call("refund")] }, { fault: "reset" }, { calls: [call("refund")] }, "Done."];
  async function play({ chat, temporal }: World) {
    await chat.send("Refund it.", { messageId: "m1" });
    await checking.opened;
    await resetBefore(temporal, chat.workflowId, "outlast.model");
    const isAdopted = async () => (await chat.children()).some(({ callId }) => callId === "call_3_1");
    await vi.waitUntil(isAdopted, { timeout: 30_000, interval: 100 });
    adopted.open();
    await chat.turn("m1").answer();
    const request = await vi.waitUntil(async () => (await chat.unsettled())[0], { timeout: 30_000, interval: 100 });
    await chat.settle(request.id, { by: "dana", happened: true });
    return request;
  }
  return { options: { model, modelOptions: { retry: undefined }, agent: { tools: { refund: tool } } }, play, runs };
}
