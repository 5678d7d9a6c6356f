import { type Payload, StorageDriverClaim } from "@temporalio/common";
import { z } from "zod";
import { OutlastError } from "../../core/base/errors.ts";
import { COUNTS } from "../../core/base/sizes.ts";
import { listOf } from "../../core/checks/input-schemas.ts";
import type { Stores } from "../../stores/index.ts";

const REFERENCE = "temporal.api.sdk.v1.ExternalStorageReference";
/** The most that one request may fetch, since each small reference stands for a megabyte or more. */
const FETCHED_BYTES = 64 * 1024 ** 2;
const CLAIM_LENGTH = 16 * 1024;
const METADATA_FIELDS = 100;

const bytes = z.base64().transform((text) => Buffer.from(text, "base64"));
const metadata = z
  .custom((value) => Object.keys(value ?? {}).length <= METADATA_FIELDS)
  .pipe(z.record(z.string(), bytes));
const payload = z.looseObject({ metadata: metadata.nullish(), data: bytes.nullish() });
const reference = z.object({ claimData: z.record(z.string(), z.string()) });

/** The body of every request of Temporal's codec protocol, which is protobuf's JSON. */
export const codecRequest = z.object({ payloads: listOf(payload, COUNTS.listItems).nullish() });

export interface RemoteTask {
  payloads: Payload[];
  /** `open` leaves a claim to a stored payload as it is, and `fetch` puts the payload in its place. */
  action: "seal" | "open" | "fetch";
  namespace: string;
}

/** What a client's converter would do to these payloads, as the body of a codec server's answer. */
export async function convertRemotely(stores: Stores, { payloads, action, namespace }: RemoteTask): Promise<object> {
  const [codec] = stores.dataConverter.payloadCodecs ?? [];
  const converted: Payload[] = [];
  let fetched = 0;
  for (const each of payloads) {
    const stored = action === "fetch" ? await storedFor(stores, each, namespace) : undefined;
    fetched += stored?.data?.length ?? 0;
    if (fetched > FETCHED_BYTES) throw new OutlastError("These claims stand for over 64 MB. Send fewer at once.");
    const payload = stored ?? each;
    // The SDK makes a claim after the codecs have run, so none of them has seen it.
    const isKept = !codec || (action === "open" && isClaim(payload));
    converted.push(...(isKept ? [payload] : await codec[action === "seal" ? "encode" : "decode"]([payload])));
  }
  return { payloads: converted.map(jsonOf) };
}

function isClaim({ metadata }: Payload): boolean {
  return textOf(metadata?.messageType) === REFERENCE;
}

async function storedFor({ dataConverter }: Stores, payload: Payload, namespace: string) {
  if (!isClaim(payload)) return undefined;
  const [driver] = dataConverter.externalStorage?.drivers ?? [];
  if (!driver) throw new OutlastError("A payload is in storage. Give the codec server the workers' OUTLAST_STORAGE.");
  const claimData = claimIn(textOf(payload.data));
  if (claimData?.namespace !== namespace) {
    throw new OutlastError(`A claim to a stored payload is not one of the namespace "${namespace}".`);
  }
  const limiter = { permit: <T>(_: unknown, work: () => Promise<T>) => work() };
  const [stored] = await driver.retrieve({ limiter }, [new StorageDriverClaim(claimData)]);
  return stored;
}

function claimIn(text: string): Record<string, string> | undefined {
  try {
    return text.length > CLAIM_LENGTH ? undefined : reference.parse(JSON.parse(text)).claimData;
  } catch {
    return undefined;
  }
}

function jsonOf({ metadata, data, externalPayloads }: Payload): object {
  const base64 = (value: Uint8Array): string => Buffer.from(value).toString("base64");
  const entries = Object.entries(metadata ?? {}).map(([name, value]) => [name, base64(value)]);
  return {
    metadata: Object.fromEntries(entries),
    data: base64(data ?? new Uint8Array()),
    ...(externalPayloads?.length && { externalPayloads }),
  };
}

function textOf(value: Uint8Array | null | undefined): string {
  return Buffer.from(value ?? []).toString();
}
