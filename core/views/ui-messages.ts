// A transcript as the messages of the AI SDK's `useChat`. Its types are given by shape, so versions 6 and 7 both fit.
import type { Json } from "../base/json.ts";
import type { Request } from "../journal/request.ts";
import { clientIdOf } from "../rewind/client-id.ts";
import type { AttachmentInfo, DurableEvent } from "./events.ts";
import { isAskedInWords, requestInWords } from "./request-in-words.ts";
import { shownCallIdOf } from "./shown-call.ts";

/** It fits the AI SDK's `UIMessage`. */
export interface UiMessage {
  id: string;
  role: "user" | "assistant";
  parts: UiPart[];
}

export type UiPart =
  | { type: "step-start" }
  | { type: "text"; text: string; state?: "done" }
  | { type: "reasoning"; text: string; state: "done" }
  | { type: "file"; mediaType: string; filename: string; url: string }
  | UiToolPart;

/** `providerExecuted` is false only while the call waits for the browser, so `onToolCall` sees no other. */
export type UiToolPart = { type: `tool-${string}`; toolCallId: string; input: Json; providerExecuted: boolean } & State;

type State =
  | { state: "input-available" }
  | { state: "approval-requested"; approval: { id: string } }
  | { state: "output-available"; output: Json }
  | { state: "output-error"; errorText: string }
  | { state: "output-denied"; approval: { id: string; approved: false; reason?: string } };

type EventOf<Type> = DurableEvent & { type: Type };

/** A message, and what the agent did from then until the next. */
export interface Exchange {
  messageId: string;
  turn: string;
  /** Unset if no user wrote the message. */
  said?: { text: string; attachments: AttachmentInfo[] };
  reply: UiPart[];
  /** Set once its turn has ended. */
  end?: EventOf<"turn_ended"> | undefined;
}

const RUNNING: State = { state: "output-available", output: { status: "running" } };
/** The answer starts another message, and a stream cannot change an earlier one, so the part must not stay open. */
const ASKED: State = { state: "output-available", output: { status: "asked" } };
const UNDONE: State = { state: "output-error", errorText: "The call was undone." };

/** Turns a transcript into `useChat`'s messages. A file has its name and type, and no content. */
export function toUIMessages(transcript: readonly DurableEvent[]): UiMessage[] {
  const exchanges = new Exchanges();
  for (const event of transcript) exchanges.take(event);
  return exchanges.list.flatMap(messagesOf);
}

export function messagesOf({ messageId, said, reply }: Exchange): UiMessage[] {
  const messages: UiMessage[] = [];
  if (said) {
    const text: UiPart[] = said.text ? [{ type: "text", text: said.text }] : [];
    messages.push({ id: clientIdOf(messageId), role: "user", parts: [...said.attachments.map(fileOf), ...text] });
  }
  if (reply.length > 0) messages.push({ id: replyIdOf(messageId), role: "assistant", parts: reply });
  return messages;
}

export function replyIdOf(messageId: string): string {
  return `${messageId}:reply`;
}

function fileOf({ name, mediaType }: AttachmentInfo): UiPart {
  return { type: "file", mediaType, filename: name, url: `data:${mediaType};base64,` };
}

/** The exchanges on a conversation's current line. A reply only gains parts, and a part that changes is a new object. */
export class Exchanges {
  readonly list: Exchange[] = [];
  readonly #calls = new Map<string, { reply: UiPart[]; index: number }>();
  readonly #requests = new Map<string, Request>();

  take(event: DurableEvent): void {
    switch (event.type) {
      case "turn_started":
      case "turn_steered": {
        const { messageId, turn, text, attachments, automatic } = event;
        this.list.push({ messageId, turn, reply: [], ...(!automatic && { said: { text, attachments } }) });
        break;
      }
      case "turns_replaced": {
        const index = this.list.findLastIndex(({ messageId }) => messageId === event.messageId);
        if (index >= 0) this.list.length = index;
        break;
      }
      case "model_replied":
        this.#replyIn(event.turn).push(...stepOf(event));
        break;
      case "call_started":
        this.#addCall(event.turn, event);
        break;
      case "call_backgrounded":
        this.#set(event.callId, RUNNING);
        break;
      case "call_resolved":
        this.#set(event.callId, { state: "output-available", output: event.result });
        break;
      case "call_finished":
        this.#finish(event);
        break;
      case "call_undone":
        this.#set(event.callId, UNDONE);
        break;
      case "request_opened":
        this.#open(event);
        break;
      case "request_answered":
        this.#close(event);
        break;
      case "turn_ended":
      case "turn_retried":
        for (const exchange of this.list.filter(({ turn }) => turn === event.turn))
          exchange.end = event.type === "turn_ended" ? event : undefined;
    }
  }

  #replyIn(turn: string): UiPart[] {
    return this.list.findLast((exchange) => exchange.turn === turn)?.reply ?? [];
  }

  #addCall(turn: string, { callId, tool, input }: Pick<Request, "callId" | "tool" | "input">): void {
    const reply = this.#replyIn(turn);
    // A sub-agent's request can open a reply, after a message has joined the turn.
    if (reply.length === 0) reply.push({ type: "step-start" });
    this.#calls.set(callId, { reply, index: reply.length });
    reply.push({ type: `tool-${tool}`, toolCallId: callId, input, providerExecuted: true, state: "input-available" });
  }

  #part(callId: string): UiToolPart | undefined {
    const place = this.#calls.get(callId);
    return place?.reply[place.index] as UiToolPart | undefined;
  }

  #set(callId: string, state: State, changes: { input?: Json | undefined; inBrowser?: boolean } = {}): void {
    const [place, part] = [this.#calls.get(callId), this.#part(callId)];
    if (!place || !part) return;
    const { input = part.input, inBrowser = false } = changes;
    place.reply[place.index] = { type: part.type, toolCallId: callId, input, providerExecuted: !inBrowser, ...state };
  }

  #finish({ callId, status, result = null, error, input }: EventOf<"call_finished">): void {
    if (status === "ok") this.#set(callId, { state: "output-available", output: result }, { input });
    else if (this.#part(callId)?.state !== "output-denied")
      this.#set(callId, { state: "output-error", errorText: error?.message ?? status }, { input });
  }

  #open({ turn, request }: EventOf<"request_opened">): void {
    if (request.kind === "elicitation") this.#set(request.callId, ASKED);
    if (isForReader(request)) this.#openCall(turn, request);
    if (!isAskedInWords(request)) return;
    const reply = this.#replyIn(turn);
    // A sign-in can come before any call. Text that follows no call counts as a step's own, so it needs a new step.
    const step = reply.slice(reply.findLastIndex(({ type }) => type === "step-start"));
    if (!step.some((part) => "toolCallId" in part)) reply.push({ type: "step-start" });
    reply.push({ type: "text", text: requestInWords(request), state: "done" });
  }

  #openCall(turn: string, request: Request): void {
    const [callId, { id, input }] = [shownCallIdOf(request), request];
    if (request.kind !== "question") this.#requests.set(id, request);
    if (request.agent !== undefined) {
      // `useChat` sends approvals only once every other call of the step has an output.
      this.#set(request.callId, RUNNING);
      this.#addCall(turn, { ...request, callId });
    }
    if (request.kind === "browser") this.#set(callId, { state: "input-available" }, { input, inBrowser: true });
    else if (request.kind === "approval")
      this.#set(callId, { state: "approval-requested", approval: { id } }, { input });
    else this.#set(callId, ASKED, { input });
  }

  #close({ requestId: id, verdict, reason, input }: EventOf<"request_answered">): void {
    const request = this.#requests.get(id);
    if (!request) return;
    this.#requests.delete(id);
    const callId = shownCallIdOf(request);
    if (request.kind === "approval" && verdict === "denied") {
      this.#set(callId, { state: "output-denied", approval: { id, approved: false, ...(reason && { reason }) } });
    } else if (request.agent === undefined) this.#set(callId, { state: "input-available" }, { input });
    // A sub-agent's call has no later event.
    else this.#set(callId, { state: "output-available", output: { status: verdict } }, { input });
  }
}

function stepOf({ reasoning, text }: EventOf<"model_replied">): UiPart[] {
  const parts: UiPart[] = [{ type: "step-start" }];
  if (reasoning) parts.push({ type: "reasoning", text: reasoning, state: "done" });
  if (text) parts.push({ type: "text", text, state: "done" });
  return parts;
}

/** The gateway adds the `verdicts` that its caller may give. An approval that is someone else's gets no buttons. */
function isForReader({ kind, verdicts }: Request & { verdicts?: string[] }): boolean {
  if (kind === "approval") return verdicts?.includes("approved") ?? true;
  return kind === "browser" || kind === "question";
}
