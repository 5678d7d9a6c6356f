import { createHash, randomUUID } from "node:crypto";
import type { PayloadCodec, SerializationContext } from "@temporalio/common";
import pMap, { pMapIterable, pMapSkip } from "p-map";
import { type ActorName, actorKey } from "../../core/base/actor.ts";
import { OutlastError, UnavailableError } from "../../core/base/errors.ts";
import { hashText } from "../../core/base/hash.ts";
import { causeOf, clip } from "../../core/base/text.ts";
import { namesOf } from "../../core/wire/erasure.ts";
import { type Cipher, isSealed } from "../../encryption/cipher.ts";
import type { Names } from "../../encryption/names.ts";
import type { StorageBackend, StoredFile } from "./backend.ts";
import { decodeBlob, encodeBlob } from "./encoding.ts";
import { type BlobOwner, ownerFileName, ownerIn, workflowIdIn } from "./owners.ts";

/**
 * Bytes that belong to a conversation. If they are stored with `actor`, an erasure finds them even after their
 * conversation is gone. A store that fails throws an UnavailableError.
 */
export interface Blobs {
  /**
   * Resolves, once the bytes are durable, to their name: their SHA-256 in hex, or a keyed hash if they are encrypted.
   * Storing again refreshes the age.
   */
  put(workflowId: string, bytes: Uint8Array, actor?: ActorName): Promise<string>;
  /** Replaces any blob of that name: 1 to 128 of `a-z`, `0-9`, `-` and `_`, and not one that `put` could give. */
  putNamed(workflowId: string, name: string, bytes: Uint8Array, actor?: ActorName): Promise<void>;
  /** Undefined if there is no such blob, or no such name can exist. Throws if a blob from `put` is damaged. */
  get(workflowId: string, name: string): Promise<Uint8Array | undefined>;
  /** The workflow ids that have blobs under this namespace's name, or only those with blobs of that actor here. */
  conversations(actor?: ActorName): AsyncIterable<string>;
  inventory(workflowId: string): Promise<BlobInventory>;
}

/** A conversation's blobs at one instant. */
interface BlobInventory {
  blobs: number;
  bytes: number;
  lastWriteMs: number;
  /** Who wrote there: this cluster, another with a namespace of the same name, or a writer that did not say. */
  writers: Set<"own" | "other" | "unmarked">;
  /** Whether a writer named that actor. */
  isFor(actor: ActorName): boolean;
  /** Whether a writer named that actor, and none named another. */
  isOnlyFor(actor: ActorName): boolean;
  /** Removes the files that were counted, and none that came since. */
  remove(): Promise<void>;
  /** Like `remove`, but gives up and returns false if anything is written meanwhile. That write is never lost. */
  removeIfUnused(): Promise<boolean>;
  /** Leaves the blobs to the other clusters that use them. */
  disown(): Promise<void>;
}

interface BlobOptions {
  namespace: string;
  cipher: Cipher;
  /** The user's. */
  codecs: readonly PayloadCodec[];
  names: Names;
  /** Resolves to this cluster's id of the namespace once the store is set up, or to nothing without Temporal. */
  ready(): Promise<string | undefined>;
}

export const BLOBS_FORMAT = "outlast-v1";
const NAME = /^[a-z0-9_-]{1,128}$/;
const DIGEST = /^[0-9a-f]{64}$/;
/** A `.partial` file is a write in progress, or what a crash left of one. An `.aside` file is a blob that prune moved. */
const OUR_FILE = /^([a-z0-9_-]{1,128}\.blob|owner[0-9a-f-]{0,99}\.json)(\.[0-9a-f-]{36}\.(partial|aside))?$/;
const AT_ONCE = 16;

export function blobsIn(backend: StorageBackend, { namespace, cipher, codecs, names, ready }: BlobOptions): Blobs {
  const root = `${BLOBS_FORMAT}/${hashText(namespace)}`;
  const folderOf = (workflowId: string): string => `${root}/${hashText(workflowId)}`;
  const contextOf = (workflowId: string): SerializationContext => ({ type: "workflow", namespace, workflowId });
  const ownCluster = (): Promise<string | undefined> => ready().then((id) => id && hashText(id), failed);
  const hashesOf = (actor: ActorName): ReturnType<Names["of"]> => names.of("actor", actorKey(actor));
  const isFor = ({ actor: hashes }: BlobOwner, actor: ActorName): boolean =>
    hashesOf(actor).some((hash) => hashes.includes(hash));

  function failed(cause: unknown): never {
    throw new UnavailableError(`OUTLAST_STORAGE (${backend.location}) failed: ${causeOf(cause)}`, { cause });
  }

  async function write(
    workflowId: string,
    { name, bytes, actor }: { name: string; bytes: Uint8Array; actor: ActorName | undefined },
  ): Promise<void> {
    const folder = folderOf(workflowId);
    const hashes = actor ? namesOf(actor).map((each) => hashesOf(each)[0]) : [];
    const owner = ownerFileName({ cluster: await ownCluster(), actor: hashes });
    // The owner goes first, so that a crash leaves no blob that prune cannot attribute.
    await backend.write(folder, owner, Buffer.from(JSON.stringify({ namespace, workflowId }))).catch(failed);
    const encoded = await encodeBlob(codecs, bytes, contextOf(workflowId));
    const stored = cipher.encrypts ? cipher.seal(encoded, `${folder}/${name}`) : encoded;
    await backend.write(folder, `${name}.blob`, stored).catch(failed);
  }

  async function ourFiles(folder: string): Promise<StoredFile[]> {
    return (await backend.files(folder).catch(failed)).filter(({ name }) => OUR_FILE.test(name));
  }

  /** A blob's stored bytes, from its own file or else from the newest that a prune has moved aside. */
  async function read(folder: string, file: string): Promise<Uint8Array | undefined> {
    const bytes = await backend.read(folder, file).catch(failed);
    if (bytes) return bytes;
    const moved = (await ourFiles(folder)).filter(({ name }) => name.startsWith(file) && name.endsWith(".aside"));
    const [newest] = moved.sort((a, b) => b.writtenAtMs - a.writtenAtMs);
    return newest && backend.read(folder, newest.name).catch(failed);
  }

  /**
   * No store can remove a file only if it is still old, and equal bytes are stored under the same name. So the blobs
   * are first moved aside, where readers still find them, and removed only if the folder has not been written to by
   * then. A writer's owner file shows that, since it is written before the blob. This may stop at any point.
   */
  async function removeUnlessWritten(folder: string, files: string[], lastWriteMs: number): Promise<boolean> {
    const aside = `.${randomUUID()}.aside`;
    const isBlob = (name: string): boolean => name.endsWith(".blob");
    const move = (name: string): Promise<void> => backend.move(folder, name, name + aside).catch(failed);
    await pMap(files.filter(isBlob), move, { concurrency: AT_ONCE });
    if (lastWriteOf((await ourFiles(folder)).filter(({ name }) => !name.endsWith(aside))) > lastWriteMs) return false;
    const moved = files.map((name) => (isBlob(name) ? name + aside : name));
    await backend.remove(folder, moved).catch(failed);
    return true;
  }

  return {
    async put(workflowId, bytes, actor) {
      const name = cipher.encrypts ? cipher.nameOf(bytes, folderOf(workflowId)) : digestOf(bytes);
      await write(workflowId, { name, bytes, actor });
      return name;
    },

    async putNamed(workflowId, name, bytes, actor) {
      if (!NAME.test(name) || DIGEST.test(name)) {
        throw new OutlastError(
          `${JSON.stringify(clip(name, 140))} cannot name a blob. Use 1 to 128 of a-z, 0-9, "-" and "_", but not 64 hex digits.`,
        );
      }
      await write(workflowId, { name, bytes, actor });
    },

    async get(workflowId, name) {
      if (typeof name !== "string" || !NAME.test(name)) return undefined;
      const bytes = await read(folderOf(workflowId), `${name}.blob`);
      // A file in clear text may start as a sealed one does, so its digest is checked first.
      if (!bytes || (DIGEST.test(name) && digestOf(bytes) === name)) return bytes;
      const opened = isSealed(bytes) ? cipher.open(bytes, `${folderOf(workflowId)}/${name}`) : bytes;
      const plain = await decodeBlob(codecs, opened, contextOf(workflowId));
      if (!isSealed(bytes) && DIGEST.test(name) && digestOf(plain) !== name) {
        throw new OutlastError(
          `${folderOf(workflowId)}/${name}.blob in OUTLAST_STORAGE (${backend.location}) is damaged: its content does not match its name. Restore it from a backup.`,
        );
      }
      return plain;
    },

    async *conversations(actor) {
      const own = await ownCluster();
      const isWanted = (owner: BlobOwner | undefined): boolean =>
        owner !== undefined && (actor === undefined || (owner.cluster === own && isFor(owner, actor)));
      const idIn = async (name: string): Promise<string | typeof pMapSkip> => {
        const file = (await ourFiles(`${root}/${name}`)).find((each) => isWanted(ownerIn(each.name)));
        return (file && workflowIdIn(await backend.read(`${root}/${name}`, file.name).catch(failed), name)) ?? pMapSkip;
      };
      const folders = (await backend.folders(root).catch(failed)).filter((name) => /^[0-9a-f]{32}$/.test(name));
      yield* pMapIterable(folders, idIn, { concurrency: AT_ONCE });
    },

    async inventory(workflowId) {
      const folder = folderOf(workflowId);
      const [own, files] = [await ownCluster(), await ourFiles(folder)];
      const blobs = files.filter(({ name }) => !ownerIn(name));
      const blobNames = blobs.map(({ name }) => name);
      const owners = files.flatMap(({ name }) => ownerIn(name) ?? []);
      const named = owners.filter(({ actor }) => actor.length > 0);
      const remove = (fileNames: string[]): Promise<void> => backend.remove(folder, fileNames).catch(failed);
      const lastWriteMs = lastWriteOf(files);
      // The owners go last, and stay if a write came meanwhile, so that a later prune can finish.
      const removeOwners = async (): Promise<void> => {
        const left = await ourFiles(folder);
        if (left.every(({ name, writtenAtMs }) => ownerIn(name) && writtenAtMs <= lastWriteMs))
          await remove(owners.map(ownerFileName));
      };
      return {
        blobs: blobs.length,
        bytes: blobs.reduce((sum, file) => sum + file.bytes, 0),
        lastWriteMs,
        writers: new Set(owners.map(({ cluster }) => (!cluster ? "unmarked" : cluster === own ? "own" : "other"))),
        isFor: (actor) => named.some((owner) => isFor(owner, actor)),
        isOnlyFor: (actor) => named.length > 0 && named.every((owner) => isFor(owner, actor)),
        async remove() {
          await remove(blobNames);
          await removeOwners();
        },
        async removeIfUnused() {
          const isUnused = await removeUnlessWritten(folder, blobNames, lastWriteMs);
          if (isUnused) await removeOwners();
          return isUnused;
        },
        disown: () => remove(owners.filter(({ cluster }) => cluster && cluster === own).map(ownerFileName)),
      };
    },
  };
}

function lastWriteOf(files: StoredFile[]): number {
  return files.reduce((last, file) => Math.max(last, file.writtenAtMs), 0);
}

function digestOf(bytes: Uint8Array): string {
  return createHash("sha256").update(bytes).digest("hex");
}
