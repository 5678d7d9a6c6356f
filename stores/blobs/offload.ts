import {
  type DataConverter,
  ExternalStorage,
  type Payload,
  type StorageDriver,
  StorageDriverClaim,
  type StorageDriverTargetInfo,
} from "@temporalio/common";
import proto from "@temporalio/proto";
import { OutlastError } from "../../core/base/errors.ts";
import { SIZES } from "../../core/base/sizes.ts";
import type { Cipher } from "../../encryption/cipher.ts";
import { openPayload } from "../../encryption/codec.ts";
import type { Blobs } from "./blobs.ts";

/** The owner of payloads that belong to no workflow. Nothing can tell when those are unused, so prune leaves them. */
export const NO_WORKFLOW = "";

const CLAIM_VERSION = "1";
const PayloadProto = proto.temporal.api.common.v1.Payload;

interface OffloadOptions {
  blobsOf(namespace: string): Blobs;
  namespace: string;
  location: string;
  /** The cipher with which the codec has sealed the payloads. */
  cipher: Cipher;
}

/** Makes Temporal's SDK store each large payload as a blob. History holds only a reference, which the SDK calls a claim. */
export function offloadingConverter(options: OffloadOptions): DataConverter {
  const { blobsOf, location, cipher } = options;

  async function store(payload: Payload, target: StorageDriverTargetInfo | undefined): Promise<StorageDriverClaim> {
    const namespace = target?.namespace || options.namespace;
    const workflowId = (target?.kind === "workflow" && target.id) || NO_WORKFLOW;
    // The codec's ciphertext differs each time. A blob is named by its content and then sealed, so it is kept once.
    const name = await blobsOf(namespace).put(workflowId, PayloadProto.encode(openPayload(cipher, payload)).finish());
    return new StorageDriverClaim({ version: CLAIM_VERSION, namespace, workflowId, name });
  }

  async function retrieve({ claimData }: StorageDriverClaim): Promise<Payload> {
    const { version, namespace = "", workflowId = NO_WORKFLOW, name = "" } = claimData;
    if (version !== CLAIM_VERSION) {
      throw new OutlastError(
        `A payload in OUTLAST_STORAGE has format ${JSON.stringify(version)}, and this version of Outlast reads "${CLAIM_VERSION}". Upgrade Outlast.`,
      );
    }
    const bytes = await blobsOf(namespace).get(workflowId, name);
    if (!bytes) {
      throw new OutlastError(
        `The blob ${name} of ${JSON.stringify(workflowId)} is not in OUTLAST_STORAGE (${location}). Every worker and client needs the same OUTLAST_STORAGE. If they have it, the blob was deleted: restore it from a backup.`,
      );
    }
    return PayloadProto.decode(bytes);
  }

  const driver: StorageDriver = {
    // Recorded in histories, so it can never change. The SDK's own errors quote it, and so name the setting.
    name: "OUTLAST_STORAGE",
    type: "outlast.blobs",
    store: ({ limiter, target }, payloads) =>
      Promise.all(payloads.map((payload) => limiter.permit(payload, () => store(payload, target)))),
    retrieve: ({ limiter }, claims) => Promise.all(claims.map((claim) => limiter.permit(claim, () => retrieve(claim)))),
  };
  return { externalStorage: new ExternalStorage({ drivers: [driver], payloadSizeThreshold: SIZES.offload }) };
}
