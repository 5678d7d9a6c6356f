import { spawnSync } from "node:child_process";
import xterm from "@xterm/headless";
import { expect } from "vitest";
import { shellWord } from "../../cli/output/terminal.ts";
import { CLI, type Project, start } from "../support/cli.ts";

const [COLUMNS, ROWS] = [60, 30];

/** util-linux's `script` gives a command a real pseudo-terminal. */
export const hasTerminal = /util-linux/.test(String(spawnSync("script", ["--version"]).stdout));
if (!hasTerminal) {
  if (process.env.OUTLAST_REQUIRE_SERVICES) throw new Error("The terminal tests need util-linux's script.");
  process.stderr.write("SKIPPED: the tests that need a terminal. Install util-linux's script.\n");
}

/** Runs `outlast` in a pseudo-terminal, and reads its screen through xterm.js as a user would see it. */
export function inTerminal({ folder, env }: Project, args: string[]) {
  const command = `stty cols ${COLUMNS} rows ${ROWS}; exec ${[process.execPath, CLI, ...args].map(shellWord).join(" ")}`;
  const settings = { ...env, TERM: "xterm", SHELL: "/bin/sh" };
  const { child, finished } = start("script", ["-qefc", command, "/dev/null"], folder, settings);
  const terminal = new xterm.Terminal({ cols: COLUMNS, rows: ROWS, allowProposedApi: true });
  child.stdout.on("data", (text) => terminal.write(text));

  function screen(): string {
    const { active } = terminal.buffer;
    const rows = Array.from({ length: active.length }, (_, index) => active.getLine(index)!);
    return rows
      .map((row) => (row.isWrapped ? "" : "\n") + row.translateToString(true))
      .join("")
      .trim();
  }

  return {
    screen,
    type: (keys: string) => void child.stdin.write(keys),
    shows: (pattern: RegExp) => expect.poll(screen, { timeout: 30_000 }).toMatch(pattern),
    exitCode: finished.then(({ code }) => code),
  };
}
