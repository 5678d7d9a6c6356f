import {
  type FetchLike,
  isJSONRPCNotification,
  isJSONRPCRequest,
  type JSONRPCMessage,
  StreamableHTTPClientTransport,
} from "@modelcontextprotocol/client";
import { createParser } from "eventsource-parser";
import { Agent, fetch, Headers, type RequestInit } from "undici";
import { resultBy } from "../../../core/base/abort.ts";
import { RetryableError } from "../../../core/base/errors.ts";
import type { McpHttpServer } from "../../../core/define/mcp.ts";
import { throwIfChallenged } from "../oauth/challenge.ts";
import { readMessages, withNumbers } from "./messages.ts";

/** The SDK drops `authorization` from a request's own headers, so its token travels under this name as far as `fetch`. */
export const TOKEN_CARRIER = "outlast-bearer";
/** The code of the error that stands in for an answer that will never come. */
export const ANSWER_LOST = -31_999;
const END_SESSION_MS = 1000;

type SendOptions = Parameters<StreamableHTTPClientTransport["send"]>[1];

/** The SDK's transport, with a bearer for each request, and no wait for an answer whose stream is gone. */
export class HttpTransport extends StreamableHTTPClientTransport {
  readonly #streams = new Map<unknown, AbortController>();
  readonly #sockets: Agent;

  /** `token` goes with what the SDK sends by itself, until a request brings a newer one. */
  constructor({ url, headers, oauth }: McpHttpServer, token: string | undefined) {
    // The built-in fetch gives up after five silent minutes, whatever the tool's timeout.
    const sockets = new Agent({ headersTimeout: 0, bodyTimeout: 0 });
    super(new URL(url), {
      requestInit: { headers: { ...headers } },
      fetch: fetchAs(token, sockets, oauth !== undefined),
    });
    this.#sockets = sockets;
    // The SDK's client keeps this handler, and adds its own.
    this.onmessage = (message) => "method" in message || this.#streams.delete(message.id);
  }

  override async send(message: JSONRPCMessage | JSONRPCMessage[], options?: SendOptions): Promise<void> {
    if (isJSONRPCNotification(message) && message.method === "notifications/cancelled") {
      // A server does not answer a cancelled request, so its stream would stay open.
      return super.send(message, options).finally(() => this.#drop(message.params?.requestId));
    }
    if (!isJSONRPCRequest(message) || !message.method.startsWith("tools/")) return super.send(message, options);

    const { id } = message;
    const stream = new AbortController();
    this.#streams.set(id, stream);
    options?.requestSignal?.addEventListener("abort", () => this.#drop(id));
    const onRequestStreamEnd = (): void => {
      if (this.#streams.has(id)) this.onmessage?.({ jsonrpc: "2.0", id, error: { code: ANSWER_LOST, message: "" } });
    };
    await super.send(message, { ...options, requestSignal: stream.signal, onRequestStreamEnd }).catch((error) => {
      this.#streams.delete(id);
      throw error;
    });
  }

  async end(): Promise<void> {
    await resultBy(Date.now() + END_SESSION_MS, () => this.terminateSession());
    await this.close();
    await this.#sockets.destroy();
  }

  #drop(id: unknown): void {
    this.#streams.get(id)?.abort();
    this.#streams.delete(id);
  }
}

function fetchAs(first: string | undefined, dispatcher: Agent, hasOAuth: boolean): FetchLike {
  let latest = first;
  return async (url, init) => {
    const headers = new Headers(
      [...new globalThis.Headers(init?.headers)].map(([name, value]) => [name, withNumbers(value)]),
    );
    latest = headers.get(TOKEN_CARRIER) ?? latest;
    headers.delete(TOKEN_CARRIER);
    if (latest) headers.set("authorization", `Bearer ${latest}`);
    const body = typeof init?.body === "string" ? withNumbers(init.body) : undefined;
    const response = await fetch(url, { ...(init as RequestInit), headers, body, dispatcher });
    // A GET resumes the stream of a call that has begun, so its refusal does not show that nothing ran.
    if (hasOAuth && init?.method === "POST") await throwIfChallenged(response as unknown as Response);
    if (response.status !== 429) return withReadMessages(response as unknown as Response);
    // The SDK's own error would lose the header.
    await response.body?.cancel();
    throw new RetryableError("It has too many requests (HTTP 429).", {
      retryAfter: response.headers.get("retry-after"),
    });
  };
}

/** A server's answer, with its body passed through `readMessages`. */
async function withReadMessages(response: Response): Promise<Response> {
  const { ok, status, body } = response;
  if (!ok || !body) return response;
  const headers = new Headers([...response.headers]);
  if (/^\s*text\/event-stream/i.test(headers.get("content-type") ?? "")) {
    const events = body.pipeThrough(new TextDecoderStream()).pipeThrough(eventRewriter());
    return new Response(events.pipeThrough(new TextEncoderStream()), { status, headers });
  }
  const text = await response.text();
  const messages = readMessages(text);
  if (messages.length === 0) return new Response(text, { status, headers });
  headers.set("content-type", "application/json");
  return new Response(JSON.stringify(messages), { status, headers });
}

function eventRewriter(): TransformStream<string, string> {
  let out: TransformStreamDefaultController<string>;
  let hasEnded = false;
  const parser = createParser({
    onRetry: (ms) => out.enqueue(`retry: ${ms}\n`),
    onEvent({ id, event = "message", data }) {
      for (const message of event === "message" ? readMessages(data) : []) {
        out.enqueue(`data: ${JSON.stringify(message)}\n\n`);
      }
      // The SDK resumes a stream after the last id, so an event that may have been cut short must not give its own.
      if (id && !hasEnded) out.enqueue(`id: ${id}\ndata: \n\n`);
    },
  });
  return new TransformStream({
    start(controller) {
      out = controller;
    },
    transform: (text) => parser.feed(text),
    flush() {
      // Some servers leave out the blank line that ends their last event.
      hasEnded = true;
      parser.feed("\n\n");
    },
  });
}
