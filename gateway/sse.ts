import { setTimeout as delay } from "node:timers/promises";
import { Deadline, untilAborted } from "../core/base/abort.ts";
import { toMs } from "../core/base/time.ts";
import type { Caller } from "./auth/caller.ts";
import { Refusal } from "./refusal.ts";
import { type RouteContext, refusalFor } from "./route.ts";
import type { Problem } from "./schemas.ts";

const LONGEST_TIMER_MS = 2 ** 31 - 1;
const KEEP_ALIVE = ": keep-alive\n\n";
const HEADERS = { "content-type": "text/event-stream; charset=utf-8", "x-accel-buffering": "no" };

export interface Source {
  frames(signal: AbortSignal): AsyncGenerator<string, void>;
  /** The last frame of a stream that failed or was ended from our side. */
  lastFrame(problem: Problem): string;
}

export function frame(data: unknown, { id, event }: { id?: string | undefined; event?: string } = {}): string {
  return `${event ? `event: ${event}\n` : ""}${id ? `id: ${id}\n` : ""}data: ${JSON.stringify(data)}\n\n`;
}

/** Takes a frame from the source only when the reader has taken the last, so nothing queues for a slow one. */
export function eventStream(context: RouteContext, source: Source): Response {
  const { limiter, caller, connection, options, request } = context;
  // The router drops the body of a HEAD unread.
  if (request.method === "HEAD") return new Response(null, { headers: HEADERS });
  const release = limiter.openStream(caller);
  const lifetime = lifetimeOf(context);
  const frames = framesOf(context, source, lifetime.signal);
  const [keepAliveMs, stallMs] = [toMs(options.limits.keepAlive), toMs(options.limits.stall)];
  let next: Promise<IteratorResult<string, void>> | undefined;
  let stall: NodeJS.Timeout | undefined;
  let isOver = false;

  const finish = (): void => {
    if (isOver) return;
    isOver = true;
    clearTimeout(stall);
    lifetime.abort(new Refusal("ended", "The reader has gone."));
    lifetime.clear();
    release();
    frames.return().catch(options.onError);
  };
  const awaitReader = (controller: ReadableStreamDefaultController): void => {
    stall = setTimeout(() => {
      finish();
      // A server would log a body that fails as a bug of ours.
      if (connection) connection.destroy();
      else controller.error(new Error(`The reader of a stream took nothing for ${options.limits.stall}.`));
    }, stallMs).unref();
  };

  const body = new ReadableStream<Uint8Array>(
    {
      start: awaitReader,
      cancel: finish,
      async pull(controller) {
        clearTimeout(stall);
        next ??= frames.next();
        const result = await within(keepAliveMs, next);
        if (isOver) return;
        if (result) next = undefined;
        if (result?.done) {
          finish();
          return controller.close();
        }
        awaitReader(controller);
        controller.enqueue(Buffer.from(result?.value ?? KEEP_ALIVE));
      },
    },
    { highWaterMark: 0 },
  );
  return new Response(body, { headers: HEADERS });
}

/** Ends when the gateway closes, or the caller's token expires, or they sign out. Abort and clear it when done. */
export function lifetimeOf(context: RouteContext): Deadline {
  const { closing, caller, request } = context;
  const lifetime = new Deadline(closing);
  // A POST's stream ends with its turn, and an `auth` function could not read its body again.
  if (request.method === "GET") watchCaller(context, lifetime.signal).catch((error) => lifetime.abort(error));
  if (caller.expiresAt === undefined) return lifetime;
  const reason = (): Refusal => new Refusal("token_expired", "The token has expired. Connect again with a new one.");
  return lifetime.in(msLeftOf(caller), reason);
}

/** Until the caller's token expires, as far as a timer reaches. */
export function msLeftOf({ expiresAt = Infinity }: Caller): number {
  return Math.min(expiresAt - Date.now(), LONGEST_TIMER_MS);
}

async function watchCaller({ checkCaller, options }: RouteContext, signal: AbortSignal): Promise<void> {
  while (checkCaller) {
    await delay(toMs(options.limits.keepAlive), undefined, { signal, ref: false });
    await checkCaller();
  }
}

async function* framesOf(context: RouteContext, source: Source, signal: AbortSignal): AsyncGenerator<string, void> {
  // Some proxies hold the headers back until the body begins.
  yield KEEP_ALIVE;
  const frames = source.frames(signal);
  try {
    for (;;) {
      signal.throwIfAborted();
      const { done, value } = await untilAborted(signal, frames.next());
      if (done) return;
      yield value;
    }
  } catch (error) {
    yield source.lastFrame(refusalFor(context, error).problem);
  } finally {
    frames.return().catch(context.options.onError);
  }
}

function within<T>(ms: number, work: Promise<T>): Promise<T | undefined> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => resolve(undefined), ms);
    work.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}
