import type { IncomingMessage, ServerResponse } from "node:http";
import type { Http2ServerRequest, Http2ServerResponse } from "node:http2";
import type { Writable } from "node:stream";
import type { Json } from "../../core/base/json.ts";
import { wireJson } from "./wire.ts";

export type HttpRequest = IncomingMessage | Http2ServerRequest;
export type HttpResponse = ServerResponse | Http2ServerResponse;
type Headers = Record<string, string>;

/** One request and its response, over either HTTP version. Writing after the client has gone does nothing. */
export class Exchange {
  readonly method: string;
  readonly path: string;
  readonly query: URLSearchParams;
  readonly headers: Headers;
  /** The text itself when it is not JSON. */
  readonly body: Json;
  readonly bytes: number;
  readonly signal: AbortSignal;
  readonly #request: HttpRequest;
  readonly #response: HttpResponse;
  readonly #out: Writable;
  #ended = false;

  constructor(request: HttpRequest, response: HttpResponse, body: Buffer) {
    this.#request = request;
    this.#response = response;
    this.#out = response;
    this.method = request.method ?? "";
    this.path = request.url?.split("?")[0] ?? "";
    this.query = new URLSearchParams(request.url?.slice(this.path.length));
    this.headers = Object.fromEntries(Object.entries(request.headers).map(([name, value]) => [name, String(value)]));
    this.body = jsonOrText(body.toString());
    this.bytes = body.length;
    const hangUp = new AbortController();
    this.signal = hangUp.signal;
    response.once("close", () => this.#ended || hangUp.abort());
  }

  get isOpen(): boolean {
    return this.#response.headersSent;
  }

  open(status: number, headers: Headers): void {
    if (!this.signal.aborted) this.#response.writeHead(status, headers);
  }

  /** Resolves once the bytes have left, so that a reset cannot overtake them. */
  async write(chunk: Uint8Array | string): Promise<void> {
    if (this.signal.aborted || chunk.length === 0) return;
    await new Promise((resolve) => this.#out.write(chunk, resolve));
  }

  end(chunk: Uint8Array | string = ""): void {
    this.#ended = true;
    if (!this.signal.aborted) this.#out.end(chunk);
  }

  send(status: number, body: unknown, headers: Headers = {}): void {
    this.open(status, { "content-type": "application/json", ...headers });
    this.end(typeof body === "string" || body instanceof Uint8Array ? body : wireJson(body));
  }

  /** RST_STREAM on HTTP/2, a TCP reset on HTTP/1.1. */
  reset(): void {
    this.#ended = true;
    if ("stream" in this.#request) this.#request.stream.destroy(new Error("reset"));
    else if (!this.#request.socket.destroyed) this.#request.socket.resetAndDestroy();
  }

  /** Closes the whole connection. */
  drop(): void {
    this.#ended = true;
    if ("stream" in this.#request) this.#request.stream.session?.destroy();
    else this.#request.socket.destroy();
  }
}

export function jsonOrText(text: string): Json {
  // Throwing is slow, and a long history holds many plain results.
  if (!/^\s*(?:[[{"\d-]|true|false|null)/.test(text)) return text;
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}
