import { EventStreamCodec } from "@smithy/eventstream-codec";

const codec = new EventStreamCodec(
  (bytes: Uint8Array) => Buffer.from(bytes).toString(),
  (text: string) => Buffer.from(text),
);
const PADDING = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";

/** The service pads each event to a random length, so that its size says nothing about the tokens in it. */
export function eventFrame(type: string, event: object): Buffer {
  const p = PADDING.slice(0, 1 + Math.floor(Math.random() * PADDING.length));
  return frame("event", type, { ...event, p });
}

export function exceptionFrame(type: string, message: string): Buffer {
  return frame("exception", type, { message });
}

function frame(kind: string, type: string, payload: object): Buffer {
  const headers = {
    [`:${kind}-type`]: { type: "string", value: type },
    ":content-type": { type: "string", value: "application/json" },
    ":message-type": { type: "string", value: kind },
  } as const;
  return Buffer.from(codec.encode({ headers, body: Buffer.from(JSON.stringify(payload)) }));
}
