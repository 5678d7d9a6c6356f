import { mkdirSync, readdirSync, realpathSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { findProgram } from "../../testing/programs.ts";
import { temporaryFolder } from "../support/cli.ts";
import { programOrSkip } from "../support/programs.ts";

let bin: string;
let cache: string;

function script(folder: string, name: string, body = ""): string {
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, name), `#!/bin/sh\nPATH=/usr/bin:/bin\n${body}`, { mode: 0o755 });
  return join(folder, name);
}

beforeEach(() => {
  [bin, cache] = [temporaryFolder(), temporaryFolder()];
  vi.stubEnv("PATH", bin).stubEnv("OUTLAST_CACHE", cache);
  vi.stubEnv("OUTLAST_WEED_BIN", "").stubEnv("OUTLAST_REQUIRE_SERVICES", "");
});
afterEach(() => vi.unstubAllEnvs());

test("the setting comes before PATH, and PATH before the cache", async () => {
  const cached = script(join(cache, "weed/bin"), "weed");
  expect(await findProgram("weed")).toBe(cached);
  const onPath = script(bin, "weed");
  expect(await findProgram("weed")).toBe(onPath);
  vi.stubEnv("OUTLAST_WEED_BIN", script(bin, "other"));
  expect(await findProgram("weed")).toBe(join(bin, "other"));
});

test("a setting that names no program is an error, and not a reason to look further", async () => {
  script(bin, "weed");
  vi.stubEnv("OUTLAST_WEED_BIN", bin);
  await expect(findProgram("weed")).rejects.toThrow(/OUTLAST_WEED_BIN is .* not an executable file/);
});

test("racing installs each get a whole program, which other users can reach", async () => {
  script(bin, "micromamba", 'while [ "$1" != -p ]; do shift; done; mkdir -p "$2/bin"; cp "$0" "$2/bin/weed"');
  const paths = await Promise.all([findProgram("weed"), findProgram("weed"), findProgram("weed")]);
  expect(new Set(paths)).toEqual(new Set([join(cache, "weed/bin/weed")]));
  expect(await findProgram("weed")).toBe(paths[0]);
  expect(statSync(join(realpathSync(join(cache, "weed")), "..")).mode & 0o777).toBe(0o755);
});

test("a failed install leaves nothing, and says why and what to do", async () => {
  script(bin, "micromamba", "echo no such package >&2; exit 1");
  await expect(findProgram("weed")).rejects.toThrow(/no such package[\s\S]*"seaweedfs".*OUTLAST_WEED_BIN/);
  expect(readdirSync(cache)).toEqual([]);
});

test("a missing service fails the tests when services are required", async () => {
  vi.stubEnv("OUTLAST_REQUIRE_SERVICES", "1");
  await expect(programOrSkip("weed")).rejects.toThrow('"weed" was not found');
});
