import { afterEach, expect, test, vi } from "vitest";
import { paint } from "../../cli/output/terminal.ts";

afterEach(() => vi.unstubAllEnvs());

test.each([
  ["a terminal gets colour", true, "xterm", undefined, "\x1b[31mfailed\x1b[0m"],
  ["an empty NO_COLOR leaves colour on", true, "xterm", "", "\x1b[31mfailed\x1b[0m"],
  ["NO_COLOR turns colour off", true, "xterm", "1", "failed"],
  ["a dumb terminal gets no colour", true, "dumb", undefined, "failed"],
  ["a pipe gets no colour", false, "xterm", undefined, "failed"],
])("%s, and the content's own escapes are removed", (_, isTTY, term, noColor, expected) => {
  vi.stubEnv("TERM", term);
  vi.stubEnv("NO_COLOR", noColor);
  expect(paint("\x1b[32mfailed", "red", { isTTY } as NodeJS.WriteStream)).toBe(expected);
});
