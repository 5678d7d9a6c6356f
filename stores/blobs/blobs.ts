import { createHash } from "node:crypto";
import { OutlastError, UnavailableError } from "../../core/errors.ts";
import { hashText } from "../../core/hash.ts";
import { causeOf, clip } from "../../core/text.ts";
import { type Cipher, isSealed } from "../encryption/cipher.ts";
import type { Shelf, ShelfFile } from "./shelf.ts";

/** Bytes that belong to a conversation. A store that fails gives an UnavailableError. */
export interface Blobs {
  /**
   * Resolves, once the bytes are durable, to their name: their SHA-256 in hex, or a keyed hash if they are encrypted.
   * Storing again refreshes the age.
   */
  put(workflowId: string, bytes: Uint8Array): Promise<string>;
  /** Replaces any blob of that name: 1 to 128 of `a-z`, `0-9`, `-` and `_`, and not one that `put` could give. */
  putNamed(workflowId: string, name: string, bytes: Uint8Array): Promise<void>;
  /** Undefined if there is no such blob, or no such name can exist. Throws if a blob from `put` is damaged. */
  get(workflowId: string, name: string): Promise<Uint8Array | undefined>;
  /** The workflow ids that have blobs in this namespace. */
  conversations(): AsyncIterable<string>;
  holding(workflowId: string): Promise<Holding>;
}

/** A conversation's blobs at one instant. */
interface Holding {
  blobs: number;
  bytes: number;
  lastWriteMs: number;
  /** Removes the files that were counted, and none that came since. */
  remove(): Promise<void>;
}

const FORMAT = "outlast-v1";
/** A folder is named by a hash, so this file says whose it is. */
const OWNER = "owner.json";
const NAME = /^[a-z0-9_-]{1,128}$/;
const DIGEST = /^[0-9a-f]{64}$/;
/** A `.partial` file is a write in progress, or what a crash left of one. */
const OUR_FILE = /^([a-z0-9_-]{1,128}\.blob|owner\.json)(\.[0-9a-f-]{36}\.partial)?$/;

export function blobsIn(shelf: Shelf, namespace: string, cipher: Cipher): Blobs {
  const root = `${FORMAT}/${hashText(namespace)}`;
  const folderOf = (workflowId: string): string => `${root}/${hashText(workflowId)}`;

  function failed(cause: unknown): never {
    throw new UnavailableError(`OUTLAST_STORAGE (${shelf.location}) failed: ${causeOf(cause)}`, { cause });
  }

  async function write(workflowId: string, name: string, bytes: Uint8Array): Promise<void> {
    // The owner goes first, so that a crash leaves no blob that prune cannot attribute.
    await shelf
      .write(folderOf(workflowId), OWNER, Buffer.from(JSON.stringify({ namespace, workflowId })))
      .catch(failed);
    const stored = cipher.encrypts ? cipher.seal(bytes, `${folderOf(workflowId)}/${name}`) : bytes;
    await shelf.write(folderOf(workflowId), `${name}.blob`, stored).catch(failed);
  }

  async function ourFiles(folder: string): Promise<ShelfFile[]> {
    return (await shelf.files(folder).catch(failed)).filter(({ name }) => OUR_FILE.test(name));
  }

  return {
    async put(workflowId, bytes) {
      const name = cipher.encrypts ? cipher.nameOf(bytes, folderOf(workflowId)) : digestOf(bytes);
      await write(workflowId, name, bytes);
      return name;
    },

    async putNamed(workflowId, name, bytes) {
      if (!NAME.test(name) || DIGEST.test(name)) {
        throw new OutlastError(
          `${JSON.stringify(clip(name, 140))} cannot name a blob. Use 1 to 128 of a-z, 0-9, "-" and "_", but not 64 hex digits.`,
        );
      }
      await write(workflowId, name, bytes);
    },

    async get(workflowId, name) {
      if (typeof name !== "string" || !NAME.test(name)) return undefined;
      const bytes = await shelf.read(folderOf(workflowId), `${name}.blob`).catch(failed);
      // A file in clear text may start as a sealed one does, so its digest has the first word.
      if (!bytes || (DIGEST.test(name) && digestOf(bytes) === name)) return bytes;
      if (isSealed(bytes)) return cipher.open(bytes, `${folderOf(workflowId)}/${name}`);
      if (DIGEST.test(name)) {
        throw new OutlastError(
          `${folderOf(workflowId)}/${name}.blob in OUTLAST_STORAGE (${shelf.location}) is damaged: its content does not match its name. Restore it from a backup.`,
        );
      }
      return bytes;
    },

    async *conversations() {
      for (const name of await shelf.folders(root).catch(failed)) {
        if (!/^[0-9a-f]{32}$/.test(name)) continue;
        const workflowId = workflowIdIn(await shelf.read(`${root}/${name}`, OWNER).catch(failed));
        if (workflowId !== undefined && hashText(workflowId) === name) yield workflowId;
      }
    },

    async holding(workflowId) {
      const folder = folderOf(workflowId);
      const files = await ourFiles(folder);
      const blobs = files.filter(({ name }) => name !== OWNER);
      return {
        blobs: blobs.length,
        bytes: blobs.reduce((sum, file) => sum + file.bytes, 0),
        lastWriteMs: files.reduce((last, file) => Math.max(last, file.writtenAtMs), 0),
        async remove() {
          const names = blobs.map(({ name }) => name);
          await shelf.remove(folder, names).catch(failed);
          // The owner goes last, and stays if a write came meanwhile, so that a later prune can finish.
          const left = await ourFiles(folder);
          if (left.every(({ name }) => name === OWNER)) await shelf.remove(folder, [OWNER]).catch(failed);
        },
      };
    },
  };
}

function digestOf(bytes: Uint8Array): string {
  return createHash("sha256").update(bytes).digest("hex");
}

function workflowIdIn(ownerFile: Uint8Array | undefined): string | undefined {
  try {
    const { workflowId } = JSON.parse(new TextDecoder().decode(ownerFile)) as { workflowId?: unknown };
    return typeof workflowId === "string" ? workflowId : undefined;
  } catch {
    return undefined;
  }
}
