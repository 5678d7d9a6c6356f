import { execFile } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { type AddressInfo, connect, createServer } from "node:net";
import { inspect, promisify } from "node:util";
import { Redis } from "ioredis";
import { afterAll, beforeAll, describe, expect, it, onTestFinished, vi } from "vitest";
import type { Json } from "../../core/base/json.ts";
import { openStores, type Stores } from "../../stores/index.ts";
import { programOrSkip } from "../support/programs.ts";
import { startValkey, type Valkey } from "../support/valkey.ts";

const valkeyServer = await programOrSkip("valkey-server");
const MINUTE = 60_000;
const UNAVAILABLE = { name: "UnavailableError", message: expect.stringContaining("OUTLAST_REDIS_URL") };
const until = (check: () => unknown) => vi.waitUntil(check, { timeout: 30_000, interval: 10 });
const take = (stores: Stores, id: string, calls = 1, perMs = MINUTE) =>
  stores.rateLimiter.take({ key: "refund", id, calls, perMs });

async function open(redisUrl: string, namespace: string = randomUUID()) {
  const warnings: string[] = [];
  const stores = await openStores({ namespace, redisUrl, onWarning: (message) => warnings.push(message) });
  onTestFinished(() => stores.close());
  return { ...stores, live: stores.live!, warnings, namespace };
}

async function ownValkey(options?: { password: string }): Promise<Valkey> {
  const valkey = await startValkey(options);
  onTestFinished(() => valkey.stop());
  return valkey;
}

async function ask(url: string, command: string, ...args: string[]): Promise<any> {
  const client = new Redis(url);
  return client.call(command, ...args).finally(() => client.disconnect());
}

const untilChannels = (url: string, count: number) =>
  until(async () => (await ask(url, "pubsub", "channels")).length === count);

describe.skipIf(!valkeyServer)("stores on a working Redis", () => {
  let valkey: Valkey;
  beforeAll(async () => {
    valkey = await startValkey();
  });
  afterAll(() => valkey?.stop());

  it("forget what one owner has cached, and nothing else", async () => {
    const namespace = randomUUID();
    const [a, b] = [await open(valkey.url, namespace), await open(valkey.url, namespace)];
    await Promise.all(["ann", "ann", "bob"].map((owner, n) => a.cache.set(`k${n}`, n, MINUTE, owner)));
    expect(await b.cache.forget("ann")).toBe(2);
    expect(await Promise.all(["k0", "k1", "k2"].map(a.cache.get))).toEqual([undefined, undefined, 2]);
  });

  it("share a cache within a namespace, until a value expires", async () => {
    const a = await open(valkey.url);
    const [b, other] = [await open(valkey.url, a.namespace), await open(valkey.url)];
    for (const value of [{ list: [1, "é😀"] }, null, ""]) {
      await a.cache.set("k", value, MINUTE);
      expect(await b.cache.get("k")).toEqual(value);
    }
    expect(await other.cache.get("k")).toBeUndefined();
    await a.cache.set("k", "brief", 20.5);
    await until(async () => (await b.cache.get("k")) === undefined);
  });

  it("allow exactly the limit to racing workers, and a repeated id takes no second slot", async () => {
    const a = await open(valkey.url);
    const b = await open(valkey.url, a.namespace);
    for (let i = 0; i < 10; i++) expect(await take(a, "retried", 5)).toEqual({ allowed: true });
    const decisions = await Promise.all(Array.from({ length: 60 }, (_, i) => take(i % 2 ? a : b, `${i}`, 5)));
    expect(decisions.filter(({ allowed }) => allowed)).toHaveLength(4);
    expect(await take(b, "retried", 5)).toEqual({ allowed: true });
    expect(await take(await open(valkey.url), "other namespace")).toEqual({ allowed: true });
  });

  it("free each slot by itself, say when, and leave no key without an expiry", async () => {
    const stores = await open(valkey.url);
    for (const id of ["1", "2"]) await take(stores, id, 2);
    const [key] = await ask(valkey.url, "keys", `outlast:v1:0:${stores.namespace}:rate:*`);
    const [oldest] = await ask(valkey.url, "zrange", key, "0", "0");
    const age = (ms: number) => ask(valkey.url, "zincrby", key, String(-ms * 1000), oldest);
    const waitMs = async (calls: number) => ((await take(stores, "3", calls)) as any).retryAfterMs;

    await age(MINUTE / 2);
    const underLowerLimit = await waitMs(1);
    expect(underLowerLimit).toBeLessThanOrEqual(MINUTE);
    expect(await waitMs(2)).toBeLessThanOrEqual(underLowerLimit - MINUTE / 2);
    await age(MINUTE / 2);
    expect(await take(stores, "3", 2)).toEqual({ allowed: true });
    expect(await take(stores, "4", 2)).toMatchObject({ allowed: false });
    expect(await ask(valkey.url, "pttl", key)).toBeGreaterThan(0);
  });

  it("carry frames in order to each listener of one conversation, on one lazy connection", async () => {
    const { url } = await ownValkey();
    const connections = async () => (await ask(url, "client", "list", "type", "pubsub")).split("\n").length - 1;
    const [worker, client, otherNamespace] = [await open(url, "n"), await open(url, "n"), await open(url)];
    const otherDatabase = await open(`${url}/1`, "n");
    expect(await connections()).toBe(0);

    const [first, second, other]: [Json[], Json[], Json[]] = [[], [], []];
    const stops = [
      client.live.subscribe("a", () => {
        throw new Error("a listener's bug");
      }),
      client.live.subscribe("a", (frame) => first.push(frame)),
      client.live.subscribe("*", (frame) => other.push(frame)),
    ];
    const stopSecond = client.live.subscribe("a", (frame) => second.push(frame));
    await untilChannels(url, 2);
    expect(await connections()).toBe(1);
    for (const stranger of [otherNamespace, otherDatabase]) {
      stranger.live.publish("a", "not ours");
      await stranger.close();
    }
    const frames = Array.from({ length: 200 }, (_, i) => ({ i }));
    for (const frame of frames) worker.live.publish("a", frame);
    await until(() => second.length >= frames.length);

    stopSecond();
    stopSecond();
    worker.live.publish("a", "last");
    await until(() => first.length > frames.length);
    expect({ first, second, other }).toEqual({ first: [...frames, "last"], second: frames, other: [] });
    for (const stop of stops) stop();
    await untilChannels(url, 0);
  });

  it("drop frames rather than queue them without bound", async () => {
    const stores = await open(valkey.url);
    const frames: Json[] = [];
    stores.live.subscribe("a", (frame) => frames.push(frame));
    await untilChannels(valkey.url, 1);
    for (let i = 0; i < 50; i++) stores.live.publish("a", "x".repeat(1_000_000));
    stores.live.publish("a", "last");
    await until(() => frames.at(-1) === "last");
    expect(frames).toHaveLength(5);
  });

  it("refuse no call because the first connection is slow", async () => {
    const slow = createServer((socket) => {
      socket.on("error", () => {});
      setTimeout(() => {
        const upstream = connect(Number(new URL(valkey.url).port), "127.0.0.1").on("error", () => {});
        socket.pipe(upstream).pipe(socket);
      }, 1200);
    }).listen(0, "127.0.0.1");
    onTestFinished(() => void slow.close());
    await once(slow, "listening");
    const stores = await open(`redis://127.0.0.1:${(slow.address() as AddressInfo).port}`);
    expect(await take(stores, "1")).toEqual({ allowed: true });
    expect(stores.warnings).toEqual([]);
  });

  it("do not blame Redis for a stall of this process", async () => {
    const stores = await open(valkey.url);
    const decision = take(stores, "1");
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1200);
    expect(await decision).toEqual({ allowed: true });
    expect(stores.warnings).toEqual([]);
  });
});

describe.skipIf(!valkeyServer)("stores on a failing Redis", () => {
  it("miss, refuse and drop while it is dead, warn once, and recover", async () => {
    const valkey = await ownValkey();
    const stores = await open(valkey.url);
    const frames: Json[] = [];
    stores.live.subscribe("before", (frame) => frames.push(frame));
    const stop = stores.live.subscribe("ended meanwhile", (frame) => frames.push(frame));
    await untilChannels(valkey.url, 2);

    await valkey.kill();
    await expect(take(stores, "1")).rejects.toMatchObject(UNAVAILABLE);
    await until(() => !stores.live.up);
    await stores.cache.set("k", 1, MINUTE);
    expect(await stores.cache.get("k")).toBeUndefined();
    stores.live.publish("before", "dropped");
    stores.live.subscribe("during", (frame) => frames.push(frame));
    stop();

    await valkey.restart();
    await until(() => stores.live.up);
    await untilChannels(valkey.url, 2);
    for (const id of ["before", "during"]) stores.live.publish(id, id);
    await until(() => frames.length >= 2);
    expect(frames).toEqual(["before", "during"]);
    expect(await stores.cache.get("k")).toBeUndefined();
    expect(await take(stores, "2")).toEqual({ allowed: true });
    expect(stores.warnings).toEqual([expect.stringContaining("OUTLAST_REDIS_URL")]);
  });

  it("give up on a hung one, notice it even when idle, and recover with limits intact", async () => {
    const valkey = await ownValkey();
    const [busy, idle] = [await open(valkey.url), await open(valkey.url)];
    await take(busy, "1");
    await busy.cache.set("k", 1, MINUTE);

    await valkey.freeze();
    const cached = busy.cache.get("k");
    await expect(take(busy, "2")).rejects.toMatchObject({
      ...UNAVAILABLE,
      message: expect.stringMatching("no answer"),
    });
    expect(await cached).toBeUndefined();
    expect(busy.live.up).toBe(false);
    await until(() => !idle.live.up);

    await valkey.thaw();
    await until(() => busy.live.up && idle.live.up);
    expect(await take(busy, "2")).toMatchObject({ allowed: false });
    expect(await busy.cache.get("k")).toBe(1);
    expect(busy.warnings).toHaveLength(1);
  });

  it("warn when it is out of memory, and still hold a limit", async () => {
    const { url } = await ownValkey();
    const stores = await open(url);
    await ask(url, "config", "set", "maxmemory", "1");
    await stores.cache.set("k", 1, MINUTE);
    expect(stores.warnings).toEqual([expect.stringContaining("OOM")]);
    await take(stores, "1");
    expect(await take(stores, "2")).toMatchObject({ allowed: false });
  });

  it("refuse a wrong password or database at the start, without printing a password", async () => {
    const { url } = await ownValkey({ password: "hunter2/@" });
    for (const wrong of [url.replace("%40", ""), url.replace(/:hunter.*@/, ""), `${url}/99`]) {
      const error = await open(wrong).catch((thrown) => thrown);
      expect(error).toMatchObject({ name: "ConfigError", message: expect.stringContaining("OUTLAST_REDIS_URL") });
      expect(inspect(error, { depth: 9 })).not.toContain("hunter2");
    }
    expect(await take(await open(url), "1")).toEqual({ allowed: true });
  });

  it.each(["kill", "freeze"] as const)("let a process start and exit with one warning after a %s", async (failure) => {
    const valkey = await ownValkey();
    await valkey[failure]();
    const script = `
      import { openStores } from "${new URL("../../dist/stores/index.js", import.meta.url)}";
      const stores = await openStores({ namespace: "n", redisUrl: "${valkey.url}", onWarning: console.log });
      stores.live.subscribe("a", () => {});
      for (let i = 0; i < 100; i++) await stores.cache.get("k");
      await stores.close();
      stores.live.publish("a", 1);`;
    const { stdout, stderr } = await promisify(execFile)(process.execPath, ["--input-type=module", "-e", script]);
    expect(stdout).toMatch(/^Redis at .*OUTLAST_REDIS_URL.*\n$/);
    expect(stderr).toBe("");
  });
});
