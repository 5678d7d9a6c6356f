import {
  type FetchLike,
  isJSONRPCNotification,
  isJSONRPCRequest,
  type JSONRPCMessage,
  StreamableHTTPClientTransport,
} from "@modelcontextprotocol/client";
import { createParser } from "eventsource-parser";
import { type Dispatcher, fetch, Headers, type RequestInit } from "undici";
import { resultBy } from "../../../core/base/abort.ts";
import { RetryableError } from "../../../core/base/errors.ts";
import { isJsonObject, type JsonObject } from "../../../core/base/json.ts";
import { formatBytes } from "../../../core/base/text.ts";
import type { McpHttpServer } from "../../../core/define/mcp.ts";
import type { McpSession } from "../../../core/wire/paused.ts";
import { McpFailure } from "../failure.ts";
import { throwIfChallenged } from "../oauth/challenge.ts";
import { readMessages, withNumbers } from "./messages.ts";
import { openSockets } from "./sockets.ts";

/** The SDK drops `authorization` from a request's own headers, so its token travels under this name as far as `fetch`. */
export const TOKEN_CARRIER = "outlast-bearer";
/** The code of the error that stands in for an answer that will never come. */
export const ANSWER_LOST = -31_999;
/** The key in a call's `_meta` that names it. */
export const CALL_TAG = "outlast/idempotencyKey";
const END_SESSION_MS = 1000;
const RESOURCE_BYTES = 10 * 1024 * 1024;

type Sent = { method?: string; params?: { _meta?: Record<string, string> } };
type SendOptions = Parameters<StreamableHTTPClientTransport["send"]>[1];

/** The SDK's transport, with a bearer for each request, and no wait for an answer whose stream is gone. */
export class HttpTransport extends StreamableHTTPClientTransport {
  readonly #streams = new Map<unknown, AbortController>();
  readonly #sockets: Dispatcher;
  /** A task lives under its session, so that must outlast this connection. */
  keepsSession: boolean;

  /** `token` goes with what the SDK sends by itself, until a request brings a newer one. */
  constructor({ url, headers, oauth }: McpHttpServer, token: string | undefined, joins?: McpSession) {
    const sockets = openSockets();
    const session = { sessionId: joins?.id, protocolVersion: joins?.protocolVersion };
    super(new URL(url), {
      ...session,
      requestInit: { headers: { ...headers } },
      fetch: fetchAs(token, sockets, oauth !== undefined),
    });
    this.#sockets = sockets;
    this.keepsSession = joins !== undefined;
    // The SDK's client keeps this handler, and adds its own.
    this.onmessage = (message) => "method" in message || this.#streams.delete(message.id);
  }

  override async send(message: JSONRPCMessage | JSONRPCMessage[], options?: SendOptions): Promise<void> {
    if (isJSONRPCNotification(message) && message.method === "notifications/cancelled") {
      // A server does not answer a cancelled request, so its stream would stay open.
      return super.send(message, options).finally(() => this.#drop(message.params?.requestId));
    }
    if (!isJSONRPCRequest(message) || !/^(tools|tasks|resources)\//.test(message.method))
      return super.send(message, options);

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
    if (!this.keepsSession) await resultBy(Date.now() + END_SESSION_MS, () => this.terminateSession());
    await this.close();
    await this.#sockets.destroy();
  }

  #drop(id: unknown): void {
    this.#streams.get(id)?.abort();
    this.#streams.delete(id);
  }
}

function fetchAs(first: string | undefined, dispatcher: Dispatcher, hasOAuth: boolean): FetchLike {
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
    if (response.status !== 429) return withReadMessages(response as unknown as Response, JSON.parse(body ?? "{}"));
    // The SDK's own error would lose the header.
    await response.body?.cancel();
    throw new RetryableError("It has too many requests (HTTP 429).", {
      retryAfter: response.headers.get("retry-after"),
    });
  };
}

/** A server's answer, with its body passed through `readMessages`. */
async function withReadMessages(response: Response, { method, params }: Sent): Promise<Response> {
  const { ok, status } = response;
  if (!ok || !response.body) return response;
  const body = method === "resources/read" ? response.body.pipeThrough(resourceLimit()) : response.body;
  const headers = new Headers([...response.headers]);
  if (/^\s*text\/event-stream/i.test(headers.get("content-type") ?? "")) {
    const events = body.pipeThrough(new TextDecoderStream()).pipeThrough(eventRewriter(params?._meta?.[CALL_TAG]));
    return new Response(events.pipeThrough(new TextEncoderStream()), { status, headers });
  }
  const text = await new Response(body).text();
  const messages = readMessages(text);
  if (messages.length === 0) return new Response(text, { status, headers });
  headers.set("content-type", "application/json");
  return new Response(JSON.stringify(messages), { status, headers });
}

function resourceLimit(): TransformStream<Uint8Array<ArrayBuffer>, Uint8Array<ArrayBuffer>> {
  let bytes = 0;
  return new TransformStream({
    transform(chunk, out) {
      bytes += chunk.length;
      if (bytes > RESOURCE_BYTES)
        throw new McpFailure("refused", `The resource has over ${formatBytes(RESOURCE_BYTES)}.`);
      out.enqueue(chunk);
    },
  });
}

/** A question that comes on a call's own stream is given that call's tag. */
function withTag(message: JsonObject, tag: string | undefined): JsonObject {
  const { method, params } = message;
  if (method !== "elicitation/create" || !tag || !isJsonObject(params)) return message;
  return { ...message, params: { ...params, _meta: { ...(params._meta as JsonObject), [CALL_TAG]: tag } } };
}

function eventRewriter(tag: string | undefined): TransformStream<string, string> {
  let out: TransformStreamDefaultController<string>;
  let hasEnded = false;
  const parser = createParser({
    onRetry: (ms) => out.enqueue(`retry: ${ms}\n`),
    onEvent({ id, event = "message", data }) {
      for (const message of event === "message" ? readMessages(data) : []) {
        out.enqueue(`data: ${JSON.stringify(withTag(message, tag))}\n\n`);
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
