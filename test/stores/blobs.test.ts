import { createHash, randomUUID } from "node:crypto";
import { mkdir, mkdtemp, readdir, readFile, rm, utimes, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join, relative } from "node:path";
import { Connection } from "@temporalio/client";
import { afterAll, beforeAll, describe, expect, inject, it, onTestFinished, vi } from "vitest";
import { hashText } from "../../core/base/hash.ts";
import { Cipher } from "../../encryption/cipher.ts";
import { namesUnder } from "../../encryption/names.ts";
import { BLOBS_FORMAT, blobsIn } from "../../stores/blobs/blobs.ts";
import { openFolder } from "../../stores/blobs/folder.ts";
import { type Blobs, openStores, pruneBlobs } from "../../stores/index.ts";
import { clusterOf } from "../../temporal/cluster.ts";
import { programOrSkip } from "../support/programs.ts";
import { type S3Server, startS3 } from "../support/s3.ts";
import { freePorts } from "../support/service.ts";
import { joinedStores } from "../support/stores.ts";

/** One empty store, with a way in that goes around Blobs. */
interface Place {
  storage: string;
  write(path: string, text: string): Promise<unknown>;
  paths(): Promise<string[]>;
}

const weed = await programOrSkip("weed");
const HOUR = 3_600_000;
const bytes = (text: string) => Buffer.from(text);
const text = (found: Uint8Array | undefined) => found && Buffer.from(found).toString();
const folderOf = (workflowId: string) => `outlast-v1/${hashText("default")}/${hashText(workflowId)}`;
const allGone = { exists: async () => false, olderThanMs: 0 };

async function open(storage: string, namespace = "default"): Promise<Blobs> {
  return (await joinedStores({ namespace, storage })).blobs!;
}

async function newFolder(): Promise<Place> {
  const root = await mkdtemp(join(tmpdir(), "outlast-blobs-"));
  onTestFinished(() => rm(root, { recursive: true }));
  return {
    storage: root,
    async write(path, content) {
      await mkdir(dirname(join(root, path)), { recursive: true });
      await writeFile(join(root, path), content);
    },
    async paths() {
      const entries = await readdir(root, { recursive: true, withFileTypes: true });
      const files = entries.filter((entry) => entry.isFile());
      return files.map((file) => relative(root, join(file.parentPath, file.name))).sort();
    },
  };
}

function behavesAsBlobs(newPlace: () => Promise<Place>): void {
  it("names bytes by their SHA-256, and gives them to another process", async () => {
    const { storage } = await newPlace();
    for (const content of [Buffer.alloc(0), Buffer.alloc(5 * 1024 ** 2, "\xff\x00é")]) {
      const name = await (await open(storage)).put("a/1", content);
      expect(name).toBe(createHash("sha256").update(content).digest("hex"));
      expect(content.equals((await (await open(storage)).get("a/1", name))!)).toBe(true);
    }
  });

  it("keeps the documented layout", async () => {
    const place = await newPlace();
    await (await open(place.storage)).putNamed("a/1", "journal-7", bytes("x"));
    const folder = "outlast-v1/37a8eec1ce19687d132fe29051dca629/773232abe9343f0e102f8248423fc6ce";
    expect(await place.paths()).toEqual([
      `${folder}/journal-7.blob`,
      expect.stringMatching(/\/owner-[0-9a-f]{32}\.json$/),
    ]);
  });

  it("keeps conversations and namespaces apart, whatever their ids", async () => {
    const { storage } = await newPlace();
    const blobs = await open(storage);
    const ids = ["a", "A", "a/", "../..", "/", "a\0b", "%2e", "語".repeat(1000)];
    for (const id of ids) await blobs.putNamed(id, "note", bytes(id));
    for (const id of ids) expect(text(await blobs.get(id, "note"))).toBe(id);
    expect(await (await open(storage, "other")).get("a", "note")).toBeUndefined();
    expect((await pruneBlobs(blobs, allGone)).conversations).toEqual(ids.toSorted());
  });

  it("finds nothing under an absent or illegal name, and refuses to store under an illegal one", async () => {
    const blobs = await open((await newPlace()).storage);
    const digest = await blobs.put("a", bytes("a's"));
    await blobs.put("b", bytes("b's"));
    const illegal = ["", "..", `../${hashText("a")}/${digest}`, "owner.json", "x\n", "X", "x".repeat(129)];
    for (const name of [...illegal, digest, "owner"]) expect(await blobs.get("b", name)).toBeUndefined();
    for (const name of [...illegal, digest]) {
      await expect(blobs.putNamed("b", name, bytes("x"))).rejects.toThrow("cannot name a blob");
    }
  });

  it("reports a damaged blob, and mends it when it is stored again", async () => {
    const place = await newPlace();
    const blobs = await open(place.storage);
    const name = await blobs.put("a", bytes("whole"));
    await place.write(`${folderOf("a")}/${name}.blob`, "who");
    await expect(blobs.get("a", name)).rejects.toThrow(/OUTLAST_STORAGE.*damaged/);
    await blobs.put("a", bytes("whole"));
    expect(text(await blobs.get("a", name))).toBe("whole");
  });

  it("never shows a reader part of a write", async () => {
    const blobs = await open((await newPlace()).storage);
    const versions = ["a", "b", "c", "d"].map((letter) => Buffer.alloc(1024 ** 2, letter));
    await blobs.putNamed("a", "journal", versions[0]!);
    let writing = true;
    const writes = Promise.all(versions.map((version) => blobs.putNamed("a", "journal", version))).finally(() => {
      writing = false;
    });
    while (writing) {
      const seen = await blobs.get("a", "journal");
      expect(versions.some((version) => version.equals(seen!))).toBe(true);
    }
    await writes;
  });

  it("prunes conversations that are gone, and nothing else", async () => {
    const place = await newPlace();
    const blobs = await open(place.storage);
    await blobs.put("alive", bytes("same"));
    await (await open(place.storage, "other")).put("gone", bytes("same"));
    const root = dirname(folderOf("gone"));
    for (const path of [
      "README",
      `${root}/notes/x.blob`,
      `${folderOf("gone")}/notes`,
      `${folderOf("gone")}/d/x.blob`,
    ]) {
      await place.write(path, "foreign");
    }
    await place.write(`${folderOf("no owner")}/x.blob`, "foreign");
    await place.write(`${folderOf("garbled")}/owner.json`, "null");
    await place.write(`${folderOf("copied")}/owner.json`, JSON.stringify({ workflowId: "elsewhere" }));
    const kept = await place.paths();
    await blobs.put("gone", bytes("same"));
    await blobs.putNamed("gone", "journal-1", bytes("123"));
    await place.write(`${folderOf("gone")}/x.blob.${randomUUID()}.partial`, "12");
    const before = await place.paths();

    const options = { exists: async (id: string) => id === "alive", olderThanMs: 0 };
    const result = { conversations: ["gone"], blobs: 3, bytes: 9, unmarked: [] };
    expect(await pruneBlobs(blobs, { ...options, dryRun: true })).toEqual(result);
    expect(await place.paths()).toEqual(before);
    expect(await pruneBlobs(blobs, options)).toEqual(result);
    expect(await place.paths()).toEqual(kept);
    expect(await pruneBlobs(blobs, options)).toEqual({ conversations: [], blobs: 0, bytes: 0, unmarked: [] });
  });

  it("prunes blobs that name no cluster only when it is told that they are its own", async () => {
    const place = await newPlace();
    await place.write(`${folderOf("a")}/owner.json`, JSON.stringify({ namespace: "default", workflowId: "a" }));
    await place.write(`${folderOf("a")}/journal-1.blob`, "old");
    const blobs = await open(place.storage);
    await blobs.put("a", bytes("new"));
    expect(await pruneBlobs(blobs, allGone)).toEqual({ conversations: [], blobs: 0, bytes: 0, unmarked: ["a"] });
    expect(await pruneBlobs(blobs, { ...allGone, includeUnmarked: true })).toMatchObject({ blobs: 2, unmarked: [] });
    expect(await place.paths()).toEqual([]);
  });

  it("prunes nothing that is young, and nothing at all if one look-up fails", async () => {
    const place = await newPlace();
    const blobs = await open(place.storage);
    for (const id of ["a", "b", "c"]) await blobs.put(id, bytes(id));
    const before = await place.paths();
    let asked = 0;
    const exists = async () => (++asked < 3 ? false : Promise.reject(new Error("Temporal is down")));
    await expect(pruneBlobs(blobs, { exists, olderThanMs: 0 })).rejects.toThrow("Temporal is down");
    await expect(pruneBlobs(blobs, { ...allGone, olderThanMs: Number.NaN })).rejects.toThrow("olderThanMs");
    expect((await pruneBlobs(blobs, { ...allGone, olderThanMs: HOUR })).conversations).toEqual([]);
    expect(await place.paths()).toEqual(before);
  });

  it("prunes a conversation whose blobs another prune has taken first", async () => {
    const place = await newPlace();
    const blobs = await open(place.storage);
    await blobs.put("a", bytes("old"));
    const inventory = await blobs.inventory("a");
    await pruneBlobs(blobs, allGone);
    expect(await inventory.removeIfUnused()).toBe(true);
    expect(await place.paths()).toEqual([]);
  });

  it("keeps a blob that arrives during a removal, and can prune it later", async () => {
    const blobs = await open((await newPlace()).storage);
    await blobs.put("a", bytes("old"));
    const inventory = await blobs.inventory("a");
    const name = await blobs.put("a", bytes("new"));
    await inventory.remove();
    expect(text(await blobs.get("a", name))).toBe("new");
    expect(await pruneBlobs(blobs, allGone)).toEqual({ conversations: ["a"], blobs: 1, bytes: 3, unmarked: [] });
  });
}

describe("blobs in a folder", () => {
  behavesAsBlobs(newFolder);

  it("spares all of a conversation that stores again, even while prune runs", async () => {
    const place = await newFolder();
    const blobs = await open(place.storage);
    for (const id of ["again", "during", "old"]) for (const content of ["1", "2"]) await blobs.put(id, bytes(content));
    const past = new Date(Date.now() - 2 * HOUR);
    for (const path of await place.paths()) await utimes(join(place.storage, path), past, past);
    await blobs.put("again", bytes("1"));
    const exists = async (id: string) => {
      if (id === "during") await blobs.put(id, bytes("1"));
      return false;
    };
    expect(await pruneBlobs(blobs, { exists, olderThanMs: HOUR })).toEqual({
      conversations: ["old"],
      blobs: 2,
      bytes: 2,
      unmarked: [],
    });
    expect(await readdir(join(place.storage, dirname(folderOf("old"))))).toHaveLength(2);
  });

  it.each(["goes on", "crashes"])("keeps a blob that is stored again just as prune takes it, and %s", async (then) => {
    const place = await newFolder();
    const blobs = await open(place.storage);
    const name = await blobs.put("a", bytes("same"));
    const past = new Date(Date.now() - 2 * HOUR);
    for (const path of await place.paths()) await utimes(join(place.storage, path), past, past);
    const folder = openFolder(place.storage, BLOBS_FORMAT);
    async function race(take: () => Promise<void>): Promise<void> {
      await blobs.put("a", bytes("same"));
      await take();
      if (then === "crashes") throw new Error("Killed.");
    }
    const backend: typeof folder = {
      ...folder,
      move: (...file) => race(() => folder.move(...file)),
      remove: (...files) => race(() => folder.remove(...files)),
    };
    const cipher = new Cipher("blob", { keys: undefined, encrypt: false, who: "client" });
    const options = { namespace: "default", cipher, codecs: [], names: namesUnder(undefined, false) };
    const connection = Connection.lazy({ address: inject("temporalAddress") });
    onTestFinished(() => connection.close());
    const cluster = clusterOf(connection, "default");
    const racing = blobsIn(backend, { ...options, ready: () => cluster.namespaceId() });

    const pruning = pruneBlobs(racing, { ...allGone, olderThanMs: HOUR });
    if (then === "crashes") await expect(pruning).rejects.toThrow("Killed.");
    else expect((await pruning).conversations).toEqual([]);
    expect(text(await blobs.get("a", name))).toBe("same");
    expect((await pruneBlobs(blobs, allGone)).conversations).toEqual(["a"]);
    expect(await place.paths()).toEqual([]);
  });

  it("takes a file: URL, and makes the folder", async () => {
    const { storage } = await newFolder();
    await (await open(`file://${storage}/new%20one/deep`)).putNamed("a", "x", bytes("here"));
    expect(await readFile(join(storage, "new one/deep", folderOf("a"), "x.blob"), "utf8")).toBe("here");
  });

  it("names the setting when the folder cannot be used", async () => {
    const place = await newFolder();
    await place.write("a-file", "text");
    await expect(open(join(place.storage, "a-file"))).rejects.toThrow("OUTLAST_STORAGE must be a folder");
  });
});

describe.skipIf(!weed)("blobs in S3", () => {
  let server: S3Server;
  beforeAll(async () => {
    server = await startS3();
    for (const [name, value] of Object.entries(server.env)) vi.stubEnv(name, value);
  });
  afterAll(async () => {
    vi.unstubAllEnvs();
    await server?.stop();
  });

  async function newPrefix(): Promise<Place> {
    const [Bucket, Prefix] = [server.bucket, `${randomUUID()}/a b/`];
    return {
      storage: `s3://${Bucket}/${Prefix}`,
      write: (path, Body) => server.client.putObject({ Bucket, Key: Prefix + path, Body }),
      async paths() {
        const { Contents = [] } = await server.client.listObjectsV2({ Bucket, Prefix });
        return Contents.map(({ Key }) => Key!.slice(Prefix.length)).sort();
      },
    };
  }

  function setForTest(name: string, value: string): void {
    vi.stubEnv(name, value);
    onTestFinished(() => void vi.stubEnv(name, server.env[name]));
  }

  behavesAsBlobs(newPrefix);

  it("counts past the first page of a listing", async () => {
    const place = await newPrefix();
    const blobs = await open(place.storage);
    await blobs.put("a", bytes("x"));
    for (let batch = 0; batch < 77; batch++) {
      await Promise.all(Array.from({ length: 13 }, (_, i) => place.write(`${folderOf("a")}/${batch}-${i}.blob`, "x")));
    }
    expect((await pruneBlobs(blobs, { ...allGone, dryRun: true })).blobs).toBe(1002);
  });

  it("refuses a missing bucket and wrong credentials at the start", async () => {
    await expect(open("s3://no-such-bucket")).rejects.toThrow(/OUTLAST_STORAGE.*Create the bucket/);
    setForTest("AWS_SECRET_ACCESS_KEY", "hunter2");
    const error = await open(server.storage).catch((thrown) => thrown);
    expect(error).toMatchObject({ name: "ConfigError", message: expect.stringContaining("AWS credentials") });
    expect(error.message).not.toContain("hunter2");
  });

  it("starts with a warning when the server is down, and never takes that for an absent blob", async () => {
    setForTest("AWS_ENDPOINT_URL_S3", `http://127.0.0.1:${(await freePorts(1))[0]}`);
    const warnings: string[] = [];
    const stores = await openStores({ namespace: "n", storage: server.storage, onWarning: (w) => warnings.push(w) });
    onTestFinished(() => stores.close());
    expect(warnings).toEqual([expect.stringMatching(/OUTLAST_STORAGE.*ECONNREFUSED/)]);
    await expect(stores.blobs!.get("a", "x")).rejects.toMatchObject({ name: "UnavailableError" });
  });
});
