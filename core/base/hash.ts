import { sha256 } from "@noble/hashes/sha2.js";
import { bytesToHex, utf8ToBytes } from "@noble/hashes/utils.js";
import { canonicalJson } from "./json.ts";

/** 128 bits of SHA-256 over the values' canonical JSON, as hex. */
export function hashOf(...values: unknown[]): string {
  return hashText(canonicalJson(values));
}

export function hashText(text: string): string {
  return bytesToHex(sha256(utf8ToBytes(text)).subarray(0, 16));
}
