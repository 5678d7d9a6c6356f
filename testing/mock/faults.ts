import type { Exchange } from "./exchange.ts";
import type { MockBreak, MockErrorName, MockRawResponse, MockReplyParts, MockStreamException } from "./types.ts";
import { WireError } from "./wire.ts";

export const EVENT_STREAM = "application/vnd.amazon.eventstream";

export type Errors = Record<MockErrorName, () => WireError>;
type Break = Exclude<MockBreak, "hang" | "exception"> | MockStreamException;

/** Plays what takes the place of a whole reply. Returns whether it did, or throws the error to answer with. */
export function preempt(exchange: Exchange, { raw, fault }: MockReplyParts, errors: Errors): boolean {
  if (raw) sendRaw(exchange, raw);
  else if (typeof fault === "string" && fault in errors) throw errors[fault as MockErrorName]();
  else if (typeof fault === "object" && "status" in fault) {
    const { status, message = `The mock was told to answer ${status}.`, ...details } = fault;
    throw new WireError(status, message, details);
  }
  return raw !== undefined || fault === "hang";
}

/** The fault of a reply that `preempt` let through. */
export function breakOf({ fault }: MockReplyParts, exception: string): Break | undefined {
  return fault === "exception" ? { exception } : (fault as Break | undefined);
}

/** Breaks an open response. `next` is the event that would have come. */
export function breakOff(exchange: Exchange, fault: Extract<Break, string>, next: Buffer): void {
  if (fault === "cut") exchange.end();
  if (fault === "half_frame") exchange.end(next.subarray(0, next.length >> 1));
  if (fault === "bad_crc") exchange.end(Buffer.from(next).fill("#", next.length - 6, next.length - 2));
  if (fault === "reset") exchange.reset();
  if (fault === "drop") exchange.drop();
}

/** A response that is not streamed breaks half way through its JSON. */
export async function breakJson(exchange: Exchange, fault: Extract<Break, string>, body: unknown): Promise<void> {
  const json = JSON.stringify(body);
  exchange.open(200, { "content-type": "application/json" });
  await exchange.write(json.slice(0, json.length >> 1));
  breakOff(exchange, fault === "half_frame" || fault === "bad_crc" ? "cut" : fault, Buffer.alloc(0));
}

function sendRaw(
  exchange: Exchange,
  { status = 200, errorType, headers, eventStream, body = "" }: MockRawResponse,
): void {
  const frames = typeof eventStream === "string" ? Buffer.from(eventStream, "base64") : eventStream;
  exchange.send(status, frames ?? body, {
    ...(frames && { "content-type": EVENT_STREAM }),
    ...(errorType && errorTypeHeader(errorType)),
    ...Object.fromEntries(Object.entries(headers ?? {}).map(([name, value]) => [name.toLowerCase(), value])),
  });
}

export function errorTypeHeader(type: string): Record<string, string> {
  return { "x-amzn-errortype": `${type}:http://internal.amazon.com/coral/com.amazon.bedrock/` };
}

export function retryAfterHeader({ details: { retryAfter } }: WireError): Record<string, string> {
  return retryAfter === undefined ? {} : { "retry-after": String(retryAfter) };
}
