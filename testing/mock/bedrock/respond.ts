import { argumentsOf, fragmentsOf, newId, reasoningOf, wholeText } from "../content.ts";
import type { Exchange } from "../exchange.ts";
import { breakJson, breakOf, breakOff, EVENT_STREAM } from "../faults.ts";
import { sign } from "../signatures.ts";
import type { MockCall, MockReplyParts } from "../types.ts";
import { asWritten } from "../wire.ts";
import { exceptionAsError } from "./errors.ts";
import type { Family } from "./families.ts";
import { eventFrame, exceptionFrame } from "./frames.ts";
import type { Block } from "./shape.ts";

export interface Answer {
  reply: MockReplyParts;
  family: Family;
  /** What its signatures are good for. */
  signer: string;
  /** What follows the content, given the text that was sent. */
  ending(text: string): { stopReason: string; usage: object; metrics: object; trace?: object };
}

type Reasoning = NonNullable<Block["reasoningContent"]>;

const EXCEPTION = "modelStreamErrorException";
const EXCEPTION_TEXT = "The system encountered an unexpected error during processing. Try your request again.";

export async function sendWhole(exchange: Exchange, answer: Answer): Promise<void> {
  const { reply, family, ending } = answer;
  const text = await wholeText(reply, exchange.signal);
  const thoughts = thoughtsOf(answer).map((reasoningContent) => ({ reasoningContent }));
  const texts = text === undefined ? [] : [{ text }];
  const calls = (reply.calls ?? []).map((call) => ({
    toolUse: { ...startOf(call), input: asWritten(argumentsOf(call) || "{}") },
  }));
  const prose = family.id.startsWith("deepseek.r1") ? [...texts, ...thoughts] : [...thoughts, ...texts];
  const body = { output: { message: { role: "assistant", content: [...prose, ...calls] } }, ...ending(text ?? "") };

  const fault = breakOf(reply, EXCEPTION);
  if (typeof fault === "object") throw exceptionAsError(fault.exception, fault.message ?? EXCEPTION_TEXT);
  if (fault) await breakJson(exchange, fault, body);
  else exchange.send(200, body);
}

export async function sendStream(exchange: Exchange, answer: Answer): Promise<void> {
  const { reply, ending } = answer;
  const fault = breakOf(reply, EXCEPTION);
  exchange.open(200, { "content-type": EVENT_STREAM });
  const events = new Events(exchange);
  const text = typeof fault === "object" && fault.first ? "" : await streamContent(events, answer);
  const { stopReason, ...metadata } = ending(text);
  const stop = eventFrame("messageStop", { stopReason });
  if (!fault) return exchange.end(Buffer.concat([events.take(), stop, eventFrame("metadata", metadata)]));
  await events.flush();
  if (typeof fault === "object") exchange.end(exceptionFrame(fault.exception, fault.message ?? EXCEPTION_TEXT));
  else breakOff(exchange, fault, stop);
}

async function streamContent(events: Events, answer: Answer): Promise<string> {
  const { reply, family } = answer;
  events.add("messageStart", { role: "assistant" });
  if (family.id.startsWith("openai.gpt-oss")) events.block([{ text: "" }]);
  for (const thought of thoughtsOf(answer)) events.block(reasoningDeltas(thought));

  let text = reply.text;
  for (const piece of text === undefined ? [] : fragmentsOf(text)) events.delta({ text: piece });
  if (reply.stream) await events.flush();
  for await (const piece of reply.stream ?? []) {
    if (events.exchange.signal.aborted) break;
    text = (text ?? "") + piece;
    events.delta({ text: piece });
    await events.flush();
  }
  if (text !== undefined) events.block(/^(meta\.|amazon\.nova)/.test(family.id) ? [{ text: "" }] : []);

  for (const call of reply.calls ?? []) {
    events.add("contentBlockStart", { contentBlockIndex: events.index, start: { toolUse: startOf(call) } });
    events.block(inputFragments(call, family).map((input) => ({ toolUse: { input } })));
  }
  return text ?? "";
}

function inputFragments(call: MockCall, family: Family): string[] {
  const input = argumentsOf(call);
  if (family.id.startsWith("amazon.nova")) return [input];
  if (!family.claude) return fragmentsOf(input);
  return input === "{}" && call.arguments === undefined ? [""] : ["", ...fragmentsOf(input)];
}

function reasoningDeltas({ reasoningText, redactedContent }: Reasoning): object[] {
  if (!reasoningText) return [{ reasoningContent: { redactedContent } }];
  const { text, signature } = reasoningText;
  const deltas = [...fragmentsOf(text).map((piece) => ({ text: piece })), ...(signature ? [{ signature }] : [])];
  return deltas.map((reasoningContent) => ({ reasoningContent }));
}

function thoughtsOf({ reply, family, signer }: Answer): Reasoning[] {
  return reasoningOf(reply).map((part, position, { length: count }) => {
    if (typeof part !== "string") return { redactedContent: sign({ position, count }, signer, "") };
    const signature = family.reasoning === "signed" ? sign({ position, count }, signer, part) : undefined;
    return { reasoningText: { text: part, signature } };
  });
}

function startOf(call: MockCall): { name: string; toolUseId: string } {
  return { name: call.tool, toolUseId: call.id ?? newId("tooluse_") };
}

/** Numbers the blocks, and gathers frames so that a reply with no pauses is one write. */
class Events {
  readonly exchange: Exchange;
  index = 0;
  readonly #frames: Buffer[] = [];

  constructor(exchange: Exchange) {
    this.exchange = exchange;
  }

  add(type: string, event: object): void {
    this.#frames.push(eventFrame(type, event));
  }

  delta(delta: object): void {
    this.add("contentBlockDelta", { contentBlockIndex: this.index, delta });
  }

  /** Adds the last deltas of a block, and ends it. */
  block(deltas: object[]): void {
    for (const delta of deltas) this.delta(delta);
    this.add("contentBlockStop", { contentBlockIndex: this.index++ });
  }

  take(): Buffer {
    return Buffer.concat(this.#frames.splice(0));
  }

  flush(): Promise<void> {
    return this.exchange.write(this.take());
  }
}
