import { fileURLToPath } from "node:url";
import {
  type DataConverter,
  defaultPayloadConverter,
  type Payload,
  type PayloadCodec,
  RawValue,
} from "@temporalio/common";
import proto from "@temporalio/proto";
import { ENCRYPTS } from "../core/base/errors.ts";
import type { Cipher } from "./cipher.ts";

const PayloadProto = proto.temporal.api.common.v1.Payload;
const ENCODING = Buffer.from("binary/encrypted");
const IN_CLEAR = "outlast-in-clear";
const FAILURE_CONVERTER = fileURLToPath(new URL("./failures.js", import.meta.url));

/**
 * One codec that runs the user's codecs and then encrypts, since ciphertext would not compress. A process with no keys
 * gets it too. It then fails a task before the workflow sees any of it, and leaves the task to a worker that has them.
 */
export function encryptingConverter(cipher: Cipher, own: readonly PayloadCodec[]): DataConverter {
  // A user's codec may encrypt, so it must see the text of failures too.
  const hidesFailures = cipher.encrypts || own.length > 0;
  const tagged = (payload: Payload): Payload => ({
    ...payload,
    metadata: { ...payload.metadata, [ENCRYPTS]: Uint8Array.of(1) },
  });
  const inner = chainOf(own);
  return {
    payloadCodecs: [
      {
        async encode(payloads, context) {
          const encoded = await inner.encode(payloads, context);
          return encoded.map((each, at) => (payloads[at]?.metadata?.[IN_CLEAR] ? each : sealPayload(cipher, each)));
        },
        async decode(payloads, context) {
          const opened = payloads.map((payload) => openPayload(cipher, payload));
          const decoded = await inner.decode(opened, context);
          return hidesFailures && context?.type === "workflow" ? decoded.map(tagged) : decoded;
        },
      },
    ],
    ...(hidesFailures && { failureConverterPath: FAILURE_CONVERTER }),
  };
}

/** Several codecs as one, in the SDK's order: the first encodes first, and decodes last. */
export function chainOf(codecs: readonly PayloadCodec[]): PayloadCodec {
  return {
    async encode(payloads, context) {
      for (const codec of codecs) payloads = await codec.encode(payloads, context);
      return payloads;
    },
    async decode(payloads, context) {
      for (const codec of codecs.toReversed()) payloads = await codec.decode(payloads, context);
      return payloads;
    },
  };
}

/** Whether a reader needs a codec. One that only decodes, as early in its rollout, leaves payloads as they are. */
export async function encodesAll(codecs: readonly PayloadCodec[]): Promise<boolean> {
  const encoding = chainOf(codecs).encode([defaultPayloadConverter.toPayload({})]);
  return encoding.then(
    (encoded) => encoded.some(needsCodec),
    () => true,
  );
}

export function needsCodec({ metadata }: Payload): boolean {
  return !defaultPayloadConverter.converterByEncoding.has(Buffer.from(metadata?.encoding ?? []).toString());
}

/** A value that Outlast does not encrypt. It must hold nothing that a user, a model or a tool wrote. */
export function inClear(value: object): RawValue {
  const { metadata, data } = defaultPayloadConverter.toPayload(value);
  return RawValue.fromPayload({ metadata: { ...metadata, [IN_CLEAR]: Buffer.from("true") }, data });
}

/** A payload is bound to no workflow, since Temporal copies payloads between them, as from a schedule to its runs. */
function sealPayload(cipher: Cipher, payload: Payload): Payload {
  if (!cipher.encrypts) return payload;
  return { metadata: { encoding: ENCODING }, data: cipher.seal(PayloadProto.encode(payload).finish()) };
}

/** A payload that was written in clear text is returned as it is. */
export function openPayload(cipher: Cipher, payload: Payload): Payload {
  const encoding = payload.metadata?.encoding;
  if (!encoding || !ENCODING.equals(encoding)) return payload;
  const { metadata, data } = PayloadProto.decode(cipher.open(payload.data ?? new Uint8Array()));
  // The workflow's thread is sent a copy of all the memory behind each view, which for a small Buffer is a shared pool.
  const copies = Object.entries(metadata).map(([name, value]) => [name, new Uint8Array(value)]);
  return { metadata: Object.fromEntries(copies), data: new Uint8Array(data) };
}
