import { readFileSync, statSync } from "node:fs";
import { parse } from "dotenv";
import { ConfigError } from "../core/errors.ts";
import { note } from "./terminal.ts";

/** Adds the settings in `.env` to the environment, where a variable that is already set wins. */
export function loadEnvFile({ quiet = false } = {}): void {
  // A folder of this name is a Python virtual environment.
  if (statSync(".env", { throwIfNoEntry: false })?.isDirectory() !== false) return;
  const text = readText(".env");
  const settings = parse(text);
  for (const [name, value] of Object.entries(settings)) {
    const problem = problemWith(value);
    if (problem) throw new ConfigError(`.env: the value of ${name} ${problem}`);
    process.env[name] ??= value;
  }
  // Only the line's number is shown, since its text may be a secret.
  if (!quiet)
    for (const line of strayLines(text, settings)) note(`.env:${line} is not NAME=value, so it is ignored.`, "yellow");
}

function readText(path: string): string {
  const text = new TextDecoder().decode(readFileSync(path));
  if (text.includes("\0")) throw new ConfigError(`${path} is saved as UTF-16. Save it as UTF-8.`);
  return text.replace(/\r\n?/g, "\n");
}

function problemWith(value: string): string | undefined {
  if (value.includes("\ufffd")) return "is not UTF-8 text. Save the file as UTF-8.";
  if (/^[“”‘’].*[“”‘’]$/s.test(value)) return 'is in curly quotes. Use straight ones (") or none.';
  return undefined;
}

function strayLines(text: string, settings: Record<string, string>): number[] {
  const continuations = Object.values(settings).flatMap((value) => value.split("\n").slice(1));
  return text.split("\n").flatMap((line, index) => {
    const understood = /^\s*(#|$)/.test(line) || Object.keys(parse(line)).length > 0;
    const continues = continuations.some(
      (part) => line === part || (line.startsWith(part) && /^["'`]/.test(line.slice(part.length))),
    );
    return understood || continues ? [] : [index + 1];
  });
}
