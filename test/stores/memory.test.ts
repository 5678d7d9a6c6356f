import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { memoryCache } from "../../stores/cache.ts";
import { memoryRateLimiter } from "../../stores/rate-limiter.ts";

describe("the cache in memory", () => {
  it("gives each reader a copy, and tells null from a miss", async () => {
    const cache = memoryCache();
    await cache.set("list", [1], 60_000);
    await cache.set("null", null, 60_000);
    ((await cache.get("list")) as number[]).push(2);
    expect(await Promise.all(["list", "null", "other"].map(cache.get))).toEqual([[1], null, undefined]);
  });

  it("forgets a value when its time is up", async () => {
    const cache = memoryCache();
    await cache.set("k", 1, 20);
    await expect.poll(() => cache.get("k"), { timeout: 30_000 }).toBeUndefined();
  });

  it("drops the least recently used value when it is full", async () => {
    const cache = memoryCache(5000);
    const value = "x".repeat(1000);
    await cache.set("a", value, 60_000);
    await cache.set("b", value, 60_000);
    await cache.get("a");
    await cache.set("c", value, 60_000);
    expect(await Promise.all(["a", "b", "c"].map(cache.get))).toEqual([value, undefined, value]);
  });

  it("does not go on serving an old value in place of one that it cannot keep", async () => {
    const cache = memoryCache();
    for (const key of ["large", "brief"]) await cache.set(key, "old", 60_000);
    await cache.set("large", "x".repeat(3 * 1024 ** 2), 60_000);
    await cache.set("brief", "new", 0);
    expect(await Promise.all(["large", "brief"].map(cache.get))).toEqual([undefined, undefined]);
  });
});

describe("rate limits in memory", () => {
  it("agree with a full log of allowed calls", async () => {
    const step = fc.record({
      key: fc.constantFrom("a", "b"),
      id: fc.nat(8).map(String),
      calls: fc.integer({ min: 1, max: 3 }),
      perMs: fc.constantFrom(10, 40),
      waitMs: fc.nat(4),
    });
    const property = fc.asyncProperty(fc.array(step, { maxLength: 80, size: "max" }), async (steps) => {
      let now = 0;
      const limiter = memoryRateLimiter(12, () => now);
      const log: { key: string; id: string; perMs: number; at: number }[] = [];
      for (const { waitMs, ...call } of steps) {
        now += waitMs;
        const live = log.filter((c) => c.key === call.key && c.perMs === call.perMs && now - c.at < c.perMs);
        const repeated = live.some((c) => c.id === call.id);
        const blocker = repeated ? undefined : live.at(-call.calls);
        expect(await limiter.take(call)).toEqual(
          blocker ? { allowed: false, retryAfterMs: blocker.at + call.perMs - now } : { allowed: true },
        );
        if (!blocker && !repeated) log.push({ ...call, at: now });
      }
    });
    await fc.assert(property, { seed: 4, numRuns: 100 });
  });

  it("keep a live limit through a flood of keys, and make room as slots free", async () => {
    let now = 0;
    const limiter = memoryRateLimiter(3, () => now);
    const take = (key: string, id = "1", perMs = 10) => limiter.take({ key, id, calls: 1, perMs });
    await take("refund", "1", 1000);
    for (now = 0; now < 50; now += 10) {
      for (const key of ["a", "b"]) expect(await take(key + now)).toEqual({ allowed: true });
      await expect(take("one more")).rejects.toMatchObject({
        name: "UnavailableError",
        message: expect.stringContaining("OUTLAST_REDIS_URL"),
      });
      expect(await take("refund", "2", 1000)).toEqual({ allowed: false, retryAfterMs: 1000 - now });
    }
  });

  it("refuse a limit that means nothing", async () => {
    await expect(memoryRateLimiter().take({ key: "k", id: "1", calls: 0, perMs: 1 })).rejects.toThrow("above zero");
  });
});
