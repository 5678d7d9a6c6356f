import { deserialize, serialize } from "node:v8";
import type { PayloadCodec } from "@temporalio/common";

const ENCODING = Buffer.from("binary/team");

const scramble = (bytes: Uint8Array): Uint8Array => Uint8Array.from(bytes, (byte) => byte ^ 0x5a);

/** A team's own codec, under which no text can be read. */
export const codec: PayloadCodec = {
  encode: async (payloads) =>
    payloads.map(({ metadata, data }) => ({
      metadata: { encoding: ENCODING },
      data: scramble(serialize({ metadata, data })),
    })),
  decode: async (payloads) =>
    payloads.map((payload) =>
      ENCODING.equals(payload.metadata?.encoding ?? new Uint8Array())
        ? deserialize(scramble(payload.data ?? new Uint8Array()))
        : payload,
    ),
};
