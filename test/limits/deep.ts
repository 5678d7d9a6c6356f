import { RawValue } from "@temporalio/common";

/** JSON.stringify could not write it. */
export const DEEP = `${"[".repeat(20_000)}${"]".repeat(20_000)}`;

/** An argument that Temporal's client sends as it is. */
export function raw(json: string): RawValue {
  return RawValue.fromPayload({ metadata: { encoding: Buffer.from("json/plain") }, data: Buffer.from(json) });
}

export const DEEP_MESSAGE = raw(
  `{"id":"deep","text":"Hi","whenBusy":"queue","actor":{"id":"anonymous","claims":{"a":${DEEP}}}}`,
);
