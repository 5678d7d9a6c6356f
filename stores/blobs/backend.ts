import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { ConfigError } from "../../core/base/errors.ts";
import type { Cluster } from "../../temporal/cluster.ts";
import { schemeOf } from "../files.ts";
import { openFolder } from "./folder.ts";
import { openS3, type S3Location } from "./s3.ts";

/** Where files are kept: a folder or a bucket. Paths are relative, with `/`, and never come from outside. */
export interface StorageBackend {
  /** For messages. Holds no credential. */
  readonly location: string;
  /** Creates the store at its first use by this cluster. Rejects if the cluster has used it before and it is gone. */
  setUp(cluster: Cluster): Promise<void>;
  /** Atomic and durable. Replacing a file resets its age. */
  write(folder: string, name: string, bytes: Uint8Array): Promise<void>;
  read(folder: string, name: string): Promise<Uint8Array | undefined>;
  folders(parent: string): Promise<string[]>;
  files(folder: string): Promise<StoredFile[]>;
  /** The bytes are under one of the names at every moment. It may reset their age. An absent file is not an error. */
  move(folder: string, from: string, to: string): Promise<void>;
  /** Absent files are not an error. A folder goes with its last file. */
  remove(folder: string, names: string[]): Promise<void>;
  close(): void;
}

export interface StoredFile {
  name: string;
  bytes: number;
  writtenAtMs: number;
}

/** Every path begins with the folder `top`. */
export async function openStorage(
  storage: string,
  top: string,
  onWarning: (message: string) => void,
): Promise<StorageBackend> {
  const scheme = schemeOf(storage);
  if (scheme === "s3") return openS3(s3Location(storage), onWarning);
  if (scheme === "file") return openFolder(pathOfUrl(storage), top);
  if (scheme) throw invalid("is a kind of URL that Outlast cannot use");
  if (storage.startsWith("~")) throw invalid('starts with "~", which only a shell expands');
  return openFolder(resolve(storage), top);
}

function s3Location(storage: string): S3Location {
  if (storage.includes("@")) {
    throw new ConfigError(
      "OUTLAST_STORAGE must not hold credentials. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY instead.",
    );
  }
  const [, bucket, path = ""] = /^s3:\/\/([a-z0-9][\w.-]{2,254})(\/[^?#]*)?$/i.exec(storage) ?? [];
  const segments = path.split("/").filter(Boolean);
  if (!bucket || segments.some((segment) => segment === "." || segment === "..")) {
    throw invalid("is not a bucket's name and a plain prefix (a custom server goes in AWS_ENDPOINT_URL_S3)");
  }
  return { bucket, prefix: segments.map((segment) => `${segment}/`).join("") };
}

function pathOfUrl(url: string): string {
  try {
    return resolve(fileURLToPath(url));
  } catch {
    throw invalid("is not a valid file: URL");
  }
}

/** Never quotes the value, which may hold a password. */
function invalid(problem: string): ConfigError {
  return new ConfigError(
    `OUTLAST_STORAGE ${problem}. Give a folder's path, file:///absolute/path or s3://bucket/prefix.`,
  );
}
