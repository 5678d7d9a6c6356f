import type { ListObjectsV2CommandOutput } from "@aws-sdk/client-s3";
import pMap from "p-map";
import { ConfigError } from "../../core/base/errors.ts";
import { loadPeer } from "../../core/base/peer.ts";
import { causeOf } from "../../core/base/text.ts";
import type { StorageBackend } from "./backend.ts";

export interface S3Location {
  bucket: string;
  /** Empty, or ends with a slash. */
  prefix: string;
}

const CHECK_TIMEOUT_MS = 3000;
/** The time limit of one operation, with its retries and its body. The SDK alone would wait for ever. */
const TIMEOUT_MS = 30_000;
const PARALLEL_DELETES = 16;

export async function openS3(
  { bucket, prefix }: S3Location,
  onWarning: (message: string) => void,
): Promise<StorageBackend> {
  const sdk = await loadPeer(import("@aws-sdk/client-s3"), "@aws-sdk/client-s3", "An s3:// OUTLAST_STORAGE");
  const location = `s3://${bucket}/${prefix}`;
  const { AWS_ENDPOINT_URL_S3, AWS_ENDPOINT_URL, AWS_REGION } = process.env;
  const endpoint = AWS_ENDPOINT_URL_S3 || AWS_ENDPOINT_URL;
  if (endpoint && !(/^https?:\/\//i.test(endpoint) && URL.canParse(endpoint))) {
    const variable = AWS_ENDPOINT_URL_S3 ? "AWS_ENDPOINT_URL_S3" : "AWS_ENDPOINT_URL";
    throw new ConfigError(`OUTLAST_STORAGE cannot use ${variable}: it must be an http:// or https:// URL.`);
  }
  const s3 = new sdk.S3(
    endpoint
      ? // Other servers seldom have a host name for each bucket, a region, or AWS's newest checksums.
        { forcePathStyle: true, region: AWS_REGION || "us-east-1", requestChecksumCalculation: "WHEN_REQUIRED" }
      : { followRegionRedirects: true },
  );
  const at = (folder: string, name: string) => ({ Bucket: bucket, Key: `${prefix}${folder}/${name}` });
  const within = (ms = TIMEOUT_MS) => ({ abortSignal: AbortSignal.timeout(ms) });

  try {
    await s3.listObjectsV2({ Bucket: bucket, Prefix: prefix, MaxKeys: 1 }, within(CHECK_TIMEOUT_MS));
  } catch (error) {
    const fix = fixFor(error);
    if (fix) {
      s3.destroy();
      throw new ConfigError(`OUTLAST_STORAGE (${location}) cannot be used. ${fix} The cause: ${causeOf(error)}`);
    }
    onWarning(`OUTLAST_STORAGE (${location}) does not answer: ${causeOf(error)}. Large payloads fail until it does.`);
  }

  async function list(folder: string): Promise<{ start: number; pages: ListObjectsV2CommandOutput[] }> {
    const request = { Bucket: bucket, Prefix: `${prefix}${folder}/`, Delimiter: "/" };
    const pages: ListObjectsV2CommandOutput[] = [];
    do {
      const ContinuationToken = pages.at(-1)?.NextContinuationToken;
      pages.push(await s3.listObjectsV2({ ...request, ContinuationToken }, within()));
    } while (pages.at(-1)?.NextContinuationToken);
    return { start: request.Prefix.length, pages };
  }

  async function read(folder: string, name: string): Promise<Uint8Array | undefined> {
    try {
      const { Body } = await s3.getObject(at(folder, name), within());
      return await Body?.transformToByteArray();
    } catch (error) {
      if ((error as Error).name === "NoSuchKey") return undefined;
      throw error;
    }
  }

  return {
    location,

    // S3 itself says so if the bucket is gone.
    async setUp() {},

    async write(folder, name, bytes) {
      await s3.putObject({ ...at(folder, name), Body: bytes }, within());
    },

    read,

    async folders(parent) {
      const { start, pages } = await list(parent);
      return pages.flatMap((page) => page.CommonPrefixes ?? []).map(({ Prefix = "" }) => Prefix.slice(start, -1));
    },

    async files(folder) {
      const { start, pages } = await list(folder);
      return pages
        .flatMap((page) => page.Contents ?? [])
        .map(({ Key = "", Size = 0, LastModified = new Date() }) => ({
          name: Key.slice(start),
          bytes: Size,
          writtenAtMs: LastModified.getTime(),
        }));
    },

    async move(folder, from, to) {
      const CopySource = `${bucket}/${at(folder, from).Key}`.split("/").map(encodeURIComponent).join("/");
      try {
        await s3.copyObject({ ...at(folder, to), CopySource }, within());
      } catch (error) {
        // Servers differ in how they say that the source is absent.
        if (await read(folder, from)) throw error;
        return;
      }
      await s3.deleteObject(at(folder, from), within());
    },

    async remove(folder, names) {
      await pMap(names, (name) => s3.deleteObject(at(folder, name), within()), { concurrency: PARALLEL_DELETES });
    },

    close: () => s3.destroy(),
  };
}

/** What the operator must change. Undefined if the error may pass by itself. */
function fixFor(error: unknown): string | undefined {
  const { name, message, $metadata } = error as Error & { $metadata?: { httpStatusCode?: number } };
  const status = $metadata?.httpStatusCode ?? 0;
  if (name === "NoSuchBucket") return "Create the bucket, or correct its name.";
  if (name === "CredentialsProviderError") return "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE.";
  if (name === "AuthorizationHeaderMalformed" || message.includes("Region is missing")) return "Set AWS_REGION.";
  if (status === 401 || status === 403) return "Check the AWS credentials, and that they allow s3:ListBucket.";
  return undefined;
}
