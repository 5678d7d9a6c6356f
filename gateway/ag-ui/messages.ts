import type { Message, ToolCall, ToolMessage } from "@ag-ui/core";
import { jsonBytes } from "../../core/base/json.ts";
import { clientIdOf } from "../../core/rewind/client-id.ts";
import type { EventOf, GatewayEvent } from "../schemas.ts";
import type { SentMessage } from "./protocol.ts";

type Comparable = { id: string; role: string; content?: unknown; toolCalls?: unknown[] };

/** The journal as AG-UI's messages. A client sends them all back with each run, so only the newest turns are kept. */
export class Messages {
  readonly list: Message[] = [];
  readonly #maxBytes: number;
  #bytes = 0;
  #isTrimmed = false;

  constructor(maxBytes: number) {
    this.#maxBytes = maxBytes;
  }

  add(event: GatewayEvent): void {
    if (event.type === "turn_steered" || (event.type === "turn_started" && !event.automatic)) {
      this.addUser(event.messageId, event.text);
    } else if (event.type === "turns_replaced") {
      this.dropFrom(event.messageId);
    } else if (event.type === "model_replied") {
      this.#insert({ id: replyIdOf(event), role: "assistant", ...(event.text && { content: event.text }) });
    } else if (event.type === "call_started") {
      this.#addCall(toolCallOf(event));
    } else if (event.type === "call_finished" || event.type === "call_resolved" || event.type === "call_backgrounded") {
      this.#addResult(resultOf(event));
    }
  }

  /** Removes a user's message and all after it. If it was trimmed away, that is all of them. */
  dropFrom(messageId: string): void {
    const index = this.list.findLastIndex(({ id }) => id === clientIdOf(messageId));
    if (index < 0 && !this.#isTrimmed) return;
    for (const message of this.list.splice(Math.max(0, index))) this.#bytes -= jsonBytes(message);
  }

  addUser(messageId: string, content: string): void {
    const id = clientIdOf(messageId);
    if (this.list.some((message) => message.id === id)) return;
    this.#insert({ id, role: "user", content });
  }

  /** A reply with neither text nor calls has no message. */
  get snapshot(): Message[] {
    return this.list.filter((message) => message.role !== "assistant" || message.content || message.toolCalls);
  }

  /** Whether the client sent these messages. A user's content is not compared, since the journal only names files. */
  equals(sent: readonly SentMessage[]): boolean {
    const keyOf = ({ id, role, content, toolCalls }: Comparable) =>
      JSON.stringify([id, role, role === "user" ? "" : (content ?? ""), toolCalls?.length ?? 0]);
    const shown = sent.filter(({ role }) => ["user", "assistant", "tool"].includes(role));
    return shown.map(keyOf).join() === this.snapshot.map(keyOf).join();
  }

  /** Drops whole turns, and never the newest. */
  trim(): void {
    while (this.#bytes > this.#maxBytes) {
      const next = this.list.findIndex(({ role }, index) => index > 0 && role === "user");
      if (next < 0) return;
      this.#isTrimmed = true;
      for (const message of this.list.splice(0, next)) this.#bytes -= jsonBytes(message);
    }
  }

  #addCall(call: ToolCall): void {
    const reply = this.list.findLast((message) => message.role === "assistant");
    if (!reply) return;
    reply.toolCalls = [...(reply.toolCalls ?? []), call];
    this.#bytes += jsonBytes(call);
  }

  /** A result goes after its call's reply, however late it comes, and replaces any earlier result of that call. */
  #addResult(result: ToolMessage): void {
    const earlier = this.list.findLastIndex(({ id }) => id === result.id);
    if (earlier >= 0) {
      this.#bytes -= jsonBytes(this.list.splice(earlier, 1)[0]);
      this.#insert(result, earlier);
      return;
    }
    const hasCall = (message: Message): boolean =>
      message.role === "assistant" && (message.toolCalls ?? []).some(({ id }) => id === result.toolCallId);
    let index = this.list.findLastIndex(hasCall) + 1;
    if (index === 0) return;
    while (this.list[index]?.role === "tool") index += 1;
    this.#insert(result, index);
  }

  #insert(message: Message, index = this.list.length): void {
    this.list.splice(index, 0, message);
    this.#bytes += jsonBytes(message);
  }
}

export function replyIdOf({ turn, step }: { turn: string; step: number }): string {
  return `${turn}:reply:${step}`;
}

export function toolCallOf({ callId, tool, input }: EventOf<"call_started">): ToolCall {
  return { id: callId, type: "function", function: { name: tool, arguments: JSON.stringify(input) } };
}

export function resultOf(event: EventOf<"call_finished" | "call_resolved" | "call_backgrounded">): ToolMessage {
  const message = { id: `${event.callId}:result`, role: "tool", toolCallId: event.callId } as const;
  if (event.type === "call_backgrounded") return { ...message, content: JSON.stringify({ status: "running" }) };
  if (event.type === "call_finished" && event.status !== "ok") {
    return { ...message, content: JSON.stringify({ status: event.status, error: event.error?.message }) };
  }
  const { result = null } = event;
  return { ...message, content: typeof result === "string" ? result : JSON.stringify(result) };
}
