import { createHash } from "node:crypto";

/** A reasoning block's place among those of its reply. */
interface SignedPosition {
  position: number;
  count: number;
}

// Twelve bytes, so that its base64 is the same whatever follows.
const MARK = "outlast-mock";
const ENCODED_MARK = Buffer.from(MARK).toString("base64");

/** A signature, or redacted content, as base64. It needs no state, so another mock can check it. */
export function sign({ position, count }: SignedPosition, modelId: string, text: string): string {
  const digest = createHash("sha256").update(`${modelId}\n${position}\n${count}\n${text}`).digest();
  // The digest stays binary, so a client that treats these bytes as UTF-8 is caught.
  return Buffer.concat([Buffer.from(`${MARK}:${position}:${count}:`), digest]).toString("base64");
}

/** A signature that no mock made, such as one from the real service, is foreign and cannot be checked. */
export function verifySignature(
  signature: string,
  modelId: string,
  text: string,
): SignedPosition | "foreign" | "invalid" {
  const decoded = Buffer.from(signature, "base64").toString("latin1");
  const encodedTwice = decoded.startsWith(ENCODED_MARK);
  if (!decoded.startsWith(MARK)) return encodedTwice ? "invalid" : "foreign";
  const [, position, count] = decoded.split(":");
  const claimed = { position: Number(position), count: Number(count) };
  return sign(claimed, modelId, text) === signature ? claimed : "invalid";
}
