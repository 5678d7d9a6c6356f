// A conversation's folder is named by a hash. Beside its blobs, each writer leaves a file that says whose they are:
// its name has the cluster and the actor, as far as the writer knew them, and its content has the workflow id.
import { hashText } from "../../core/base/hash.ts";

export interface BlobOwner {
  /** Unset if 0.1.0 wrote it. */
  cluster?: string | undefined;
  /** A hash for each name of the actor, if the writer knew it. */
  actor: string[];
}

const OWNER_FILE = /^owner(-[0-9a-f]{32}){0,3}\.json$/;

export function ownerFileName({ cluster, actor }: BlobOwner): string {
  return `${["owner", ...(cluster ? [cluster, ...actor] : [])].join("-")}.json`;
}

/** Undefined for any other file. */
export function ownerIn(fileName: string): BlobOwner | undefined {
  const [cluster, ...actor] = fileName.match(/[0-9a-f]{32}/g) ?? [];
  return OWNER_FILE.test(fileName) ? { cluster, actor } : undefined;
}

/** The workflow id in an owner's file, if it is that of the folder. */
export function workflowIdIn(ownerFile: Uint8Array | undefined, folderName: string): string | undefined {
  try {
    const { workflowId } = JSON.parse(new TextDecoder().decode(ownerFile)) as { workflowId?: unknown };
    return typeof workflowId === "string" && hashText(workflowId) === folderName ? workflowId : undefined;
  } catch {
    return undefined;
  }
}
