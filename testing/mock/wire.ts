import { randomUUID } from "node:crypto";
import type { JsonObject } from "../../core/base/json.ts";

interface Details {
  /** Default: the protocol's usual type for the status. */
  type?: string;
  retryAfter?: number | string;
  /** More fields for an OpenAI error object. */
  fields?: JsonObject;
}

/** An error response, before a protocol gives it a shape. */
export class WireError extends Error {
  readonly status: number;
  readonly details: Details;

  constructor(status: number, message: string, details: Details = {}) {
    super(message);
    this.status = status;
    this.details = details;
  }
}

/** The request broke a rule of the real service. */
export class Refusal extends WireError {}

export function refuse(message: string): never {
  throw new Refusal(400, message);
}

class RawJson {
  readonly json: string;

  constructor(json: string) {
    this.json = json;
  }
}

/** Stands for JSON that goes on the wire as it is, long numbers included. Text that is not JSON goes as a string. */
export function asWritten(text: string): unknown {
  try {
    JSON.parse(text);
    // An event is one line, and a line break in JSON can only be white space.
    return new RawJson(text.replace(/[\r\n]/g, " "));
  } catch {
    return text;
  }
}

/** `JSON.stringify`, with what `asWritten` gave in its place. Node.js 20 has no `JSON.rawJSON`. */
export function wireJson(value: unknown): string {
  const [mark, written] = [randomUUID(), [] as string[]];
  const json = JSON.stringify(value, (_key, item: unknown) => {
    if (!(item instanceof RawJson)) return item;
    written.push(item.json);
    return mark;
  });
  return json.replaceAll(`"${mark}"`, () => written.shift() as string);
}
