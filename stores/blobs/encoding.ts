// Passes a blob through the user's payload codecs, since it holds what would otherwise be in a payload.
import type { PayloadCodec, SerializationContext } from "@temporalio/common";
import proto from "@temporalio/proto";
import { KeyError, LACKS_CODEC } from "../../core/base/errors.ts";
import { chainOf } from "../../encryption/codec.ts";

const PayloadProto = proto.temporal.api.common.v1.Payload;
/** Starts a blob that is an encoded payload. The digit is the format's version. */
const MAGIC = Buffer.from("\0outlast-payload-1\0");
const RAW = Buffer.from("binary/plain");

export async function encodeBlob(
  codecs: readonly PayloadCodec[],
  bytes: Uint8Array,
  context: SerializationContext,
): Promise<Uint8Array> {
  // A file that happens to start as an encoded blob does is wrapped too, so that it is read back as it was.
  if (codecs.length === 0 && !isEncoded(bytes)) return bytes;
  const [payload = {}] = await chainOf(codecs).encode([{ metadata: { encoding: RAW }, data: bytes }], context);
  return Buffer.concat([MAGIC, PayloadProto.encode(payload).finish()]);
}

/** A blob that was stored with no codec is returned as it is. */
export async function decodeBlob(
  codecs: readonly PayloadCodec[],
  stored: Uint8Array,
  context: SerializationContext,
): Promise<Uint8Array> {
  if (!isEncoded(stored)) return stored;
  const [payload] = await chainOf(codecs).decode([PayloadProto.decode(stored.subarray(MAGIC.length))], context);
  if (!RAW.equals(payload?.metadata?.encoding ?? new Uint8Array())) throw new KeyError(LACKS_CODEC);
  return payload?.data ?? new Uint8Array();
}

function isEncoded(bytes: Uint8Array): boolean {
  return MAGIC.equals(bytes.subarray(0, MAGIC.length));
}
