import { inspect } from "node:util";
import { describe, expect, it } from "vitest";
import { loadPeer } from "../../core/base/peer.ts";
import { openStores } from "../../stores/index.ts";

describe("store settings", () => {
  it("needs none, and takes an empty one as unset", async () => {
    const stores = await openStores({ namespace: "default", storage: "", redisUrl: "" });
    expect(Object.keys(stores)).toEqual([
      "dataConverter",
      "hasCodecs",
      "keyring",
      "names",
      "cache",
      "rateLimiter",
      "tokens",
      "join",
      "close",
    ]);
    expect(Object.keys(stores.dataConverter)).toEqual(["payloadCodecs"]);
    await stores.close();
  });

  it.each([
    ...["s3://key:hunter2@bucket", "s3://", "s3:/bucket", "s3://127.0.0.1:1/bucket", "s3://bucket/../x"]
      .concat("s3://bucket?secret=hunter2", "https://u:hunter2@127.0.0.1", "file://u:hunter2@127.0.0.1/x", "~/blobs")
      .map((storage) => ["OUTLAST_STORAGE", { storage }] as const),
    ...["127.0.0.1:1", "redis://", "http://:hunter2@127.0.0.1:1", "redis://:hunter2@127.0.0.1:port"]
      .concat("redis://:hunter2%@127.0.0.1:1", "redis://127.0.0.1:1/hunter2", "redis://127.0.0.1:1?password=hunter2")
      .map((redisUrl) => ["OUTLAST_REDIS_URL", { redisUrl }] as const),
  ])("refuses a bad %s without printing a password: %j", async (setting, options) => {
    const error = await openStores({ namespace: "default", ...options }).catch((thrown) => thrown);
    expect(error).toMatchObject({ name: "ConfigError", message: expect.stringContaining(setting) });
    expect(inspect(error)).not.toContain("hunter2");
  });

  it("says which package to install", async () => {
    const name = "outlast-absent-package";
    await expect(loadPeer(import(name), name, "A setting")).rejects.toThrow(`Run: npm install ${name}`);
  });
});
