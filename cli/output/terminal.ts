import { stripVTControlCharacters } from "node:util";

const CODES = { bold: 1, dim: 2, red: 31, green: 32, yellow: 33, cyan: 36 } as const;
/** Control characters apart from tab and newline, and the marks that reorder text. */
const UNSAFE = /(?![\t\n])[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu;

export type Style = keyof typeof CODES;

/** Prints a line of a command's result. */
export function print(text = "", style?: Style): void {
  process.stdout.write(`${paint(text, style)}\n`);
}

/** Prints a line that is no part of the result, on stderr. */
export function note(text: string, style?: Style): void {
  process.stderr.write(`${paint(text, style, process.stderr)}\n`);
}

export function printJson(value: unknown): void {
  process.stdout.write(`${exactJson(value, 2)}\n`);
}

/** Makes text safe, then styles it if the stream takes colour. All text reaches the terminal through here. */
export function paint(text: string, style?: Style, stream: NodeJS.WriteStream = process.stdout): string {
  const safe = plain(text);
  return style && safe && isLive(stream) && !process.env.NO_COLOR ? `\x1b[${CODES[style]}m${safe}\x1b[0m` : safe;
}

/** Text that cannot move the cursor, retitle the window or hide other text. */
export function plain(text: string): string {
  return stripVTControlCharacters(text).replace(UNSAFE, "");
}

/** JSON with nothing removed and nothing invisible, so that what an approver reads is what will run. */
export function exactJson(value: unknown, indent?: number): string {
  const escaped = (unit: string): string => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return (JSON.stringify(value, null, indent) ?? "null").replace(/(?!\n)[\p{Cc}\p{Cf}\u2028\u2029]/gu, (character) =>
    character.split("").map(escaped).join(""),
  );
}

/** Whether the stream is a terminal that can redraw. */
export function isLive(stream: NodeJS.WriteStream): boolean {
  return stream.isTTY === true && process.env.TERM !== "dumb";
}

/** How a command that the user may paste starts. Whoever ran this one through npm has no `outlast` on their PATH. */
export function programName(): string {
  return /^['"]?outlast\b/.test(process.env.npm_lifecycle_script ?? "") ? "npx outlast" : "outlast";
}

/** One word of a command that the user may paste into a shell. */
export function shellWord(word: string): string {
  return /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}

export function count(amount: number, noun: string): string {
  return `${amount.toLocaleString("en")} ${noun}${amount === 1 ? "" : "s"}`;
}

const BAR_WIDTH = 24;

export interface ProgressBar {
  show(done: number, total: number, text: string): void;
  clear(): void;
}

/** A bar on stderr, drawn only if that is a terminal. */
export function progressBar(): ProgressBar {
  const draw = (line: string): void => {
    const columns = (process.stderr.columns || 80) - 1;
    if (isLive(process.stderr)) process.stderr.write(`\r${line.slice(0, columns)}\x1b[K`);
  };
  return {
    show(done, total, text) {
      const filled = Math.floor((BAR_WIDTH * done) / Math.max(1, total));
      draw(`${"█".repeat(filled)}${"░".repeat(BAR_WIDTH - filled)} ${done}/${total} ${text}`);
    },
    clear: () => draw(""),
  };
}
