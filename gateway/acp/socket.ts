// A WebSocket as the SDK's stream of messages, under the gateway's limits.
import type { IncomingMessage } from "node:http";
import type { AnyMessage, ErrorResponse, Stream } from "@agentclientprotocol/sdk";
import { type WebSocket, WebSocketServer } from "ws";
import { isRecord } from "../../core/base/input-limits.ts";
import { formatBytes, headWithin } from "../../core/base/text.ts";
import { toMs } from "../../core/base/time.ts";
import { subprotocolOf } from "../auth/handshake.ts";
import { parseBody } from "../body.ts";
import { Refusal } from "../refusal.ts";
import { type RouteContext, refusalFor } from "../route.ts";
import { lifetimeOf } from "../sse.ts";
import { PARSE_ERROR, rpcErrorOf } from "./errors.ts";

const CLOSE_CODES: Record<string, number> = {
  unavailable: 1001,
  not_json: 1003,
  too_large: 1009,
  token_expired: 4401,
  rate_limited: 4429,
};
/** What fits in a close frame. */
const REASON_BYTES = 123;
/** How long a client has to answer our close frame. */
const CLOSE_MS = 2000;
/** A socket is closed once it has sent this many frames over its user's rate. */
const FRAMES_OVER_RATE = 100;

/** Takes over the request's connection, and resolves once that has closed. */
export async function withSocket(
  context: RouteContext,
  request: IncomingMessage,
  serve: (stream: Stream) => void,
): Promise<void> {
  const { socket: connection } = request;
  if (connection.destroyed) return;
  const release = context.limiter.openStream(context.caller);
  const closed = new Promise((resolve) => connection.once("close", resolve));
  const server = new WebSocketServer({
    noServer: true,
    maxPayload: context.options.uploadBytes,
    handleProtocols: subprotocolOf,
  });
  // A server with no `upgrade` listener hands the request on as any other, and would go on parsing frames as HTTP.
  connection.removeAllListeners("data");
  server.handleUpgrade(request, connection, Buffer.alloc(0), (socket) => serve(new Frames(context, socket)));
  await closed.finally(release);
}

class Frames implements Stream {
  readonly readable: ReadableStream<AnyMessage>;
  readonly writable = new WritableStream<AnyMessage>({ write: (message) => this.#send(message) });
  readonly #context: RouteContext;
  readonly #socket: WebSocket;
  readonly #stallMs: number;
  /** Runs from a ping until the client shows that it still reads. */
  #silence: NodeJS.Timeout | undefined;
  #overRate = 0;

  constructor(context: RouteContext, socket: WebSocket) {
    [this.#context, this.#socket] = [context, socket];
    const { keepAlive, stall } = context.options.limits;
    this.#stallMs = toMs(stall);
    const lifetime = lifetimeOf(context);
    const pings = setInterval(() => this.#ping(), toMs(keepAlive));
    let reading: ReadableStreamDefaultController<AnyMessage> | undefined;
    this.readable = new ReadableStream({
      start(controller) {
        reading = controller;
      },
      cancel() {
        reading = undefined;
        socket.terminate();
      },
    });
    /** Frames reach the SDK in order, each once its sender is known to be still signed in. */
    let passed = Promise.resolve();
    const pass = async (message: AnyMessage): Promise<void> => {
      if (lifetime.signal.aborted) return;
      try {
        await context.checkCaller?.();
        reading?.enqueue(message);
      } catch (error) {
        lifetime.abort(error);
      }
    };
    socket.on("message", (data, isBinary) => {
      if (socket.readyState !== socket.OPEN) return;
      if (isBinary) return this.#close(new Refusal("not_json", "Send each message as one text frame of JSON."));
      const message = this.#admit(String(data));
      if (message !== undefined) passed = passed.then(() => pass(message as AnyMessage));
    });
    socket.on("pong", () => this.#heard());
    // The client sent a bad frame, and `ws` has told it so in a close frame.
    socket.on("error", () => {});
    socket.on("close", () => {
      clearInterval(pings);
      this.#heard();
      void passed.then(() => {
        lifetime.abort(new Refusal("ended", "The socket has closed."));
        lifetime.clear();
        reading?.close();
      });
    });
    if (lifetime.signal.aborted) this.#close(lifetime.signal.reason);
    lifetime.signal.addEventListener("abort", () => this.#close(lifetime.signal.reason));
  }

  /** The frame's JSON, whose shape the SDK checks. Undefined if the frame is refused. */
  #admit(text: string): unknown {
    const overRate = this.#count();
    if (overRate && ++this.#overRate > FRAMES_OVER_RATE) return this.#close(overRate);
    const { message, unparsed } = this.#parse(text);
    const { bodyBytes } = this.#context.options.limits;
    if (Buffer.byteLength(text) > bodyBytes && !(isRecord(message) && message.method === "session/prompt")) {
      return this.#close(new Refusal("too_large", `A frame with no files may have ${formatBytes(bodyBytes)}.`));
    }
    if (unparsed) return void this.#send({ jsonrpc: "2.0", id: null, error: unparsed });
    // A cancel or an answer has no reply that could say that it was refused, so it goes through.
    if (!overRate || !isRecord(message) || !("method" in message && "id" in message)) return message;
    return void this.#send({ jsonrpc: "2.0", id: message.id as string, error: rpcErrorOf(overRate.problem) });
  }

  #parse(text: string): { message?: unknown; unparsed?: ErrorResponse } {
    try {
      return { message: parseBody(text) };
    } catch (error) {
      return { unparsed: { ...rpcErrorOf(refusalFor(this.#context, error).problem), code: PARSE_ERROR } };
    }
  }

  /** Counts a frame as a request, and returns the refusal if it is one too many. */
  #count(): Refusal | undefined {
    try {
      return void this.#context.limiter.requests.take(this.#context.caller);
    } catch (refusal) {
      return refusal as Refusal;
    }
  }

  /** Resolves once the connection has taken the frame or has gone, so nothing queues for a slow reader. */
  #send(message: AnyMessage): Promise<void> {
    const stall = this.#dropIn(this.#stallMs);
    return new Promise((resolve) => {
      this.#socket.send(JSON.stringify(message), () => {
        clearTimeout(stall);
        // A pong comes only after all that was sent before its ping, which may take a slow reader long.
        this.#heard();
        resolve();
      });
    });
  }

  #ping(): void {
    this.#silence ??= this.#dropIn(this.#stallMs);
    this.#socket.ping();
  }

  #heard(): void {
    clearTimeout(this.#silence);
    this.#silence = undefined;
  }

  #close(reason: unknown): void {
    const { code, message } = refusalFor(this.#context, reason).problem;
    if (this.#socket.readyState === this.#socket.CLOSED) return;
    this.#socket.close(CLOSE_CODES[code], headWithin(message, REASON_BYTES));
    this.#dropIn(CLOSE_MS);
  }

  #dropIn(ms: number): NodeJS.Timeout {
    return setTimeout(() => this.#socket.terminate(), ms).unref();
  }
}
