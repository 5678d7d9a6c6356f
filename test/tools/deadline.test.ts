import { readFile } from "node:fs/promises";
import { expect, test } from "vitest";
import { Deadline } from "../../core/base/abort.ts";

test("work whose answer came while the event loop was blocked does not time out", async () => {
  const work = new Deadline()
    .in(1000, () => new Error("Too late."))
    .run(() => readFile(new URL(import.meta.url), "utf8"));
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 2100);
  expect(await work).toContain("does not time out");
});
