import { readFileSync, statSync } from "node:fs";
import { parse } from "dotenv";
import { ConfigError } from "../core/base/errors.ts";
import { decodeText } from "../tools/decode-text.ts";
import { note } from "./output/terminal.ts";

/** Adds the settings in `.env` to the environment, where a variable that is already set wins. */
export function loadEnvFile({ quiet = false } = {}): void {
  // A folder of this name is a Python virtual environment.
  if (statSync(".env", { throwIfNoEntry: false })?.isDirectory() !== false) return;
  const text = decodeText(readFileSync(".env"), ".env");
  const settings = parse(text);
  for (const [name, value] of Object.entries(settings)) {
    if (/^[“”‘’].*[“”‘’]$/s.test(value)) {
      throw new ConfigError(`.env: the value of ${name} is in curly quotes. Use straight ones (") or none.`);
    }
    process.env[name] ??= value;
  }
  if (!quiet) for (const warning of warningsAbout(text, settings)) note(warning, "yellow");
}

/** They give a line's number and never its text, which may be a secret. */
function warningsAbout(text: string, settings: Record<string, string>): string[] {
  const continuations = Object.values(settings).flatMap((value) => value.split("\n").slice(1));
  const continuesValue = (line: string): boolean =>
    continuations.some((part) => line.startsWith(part) && /^(["'`]|$)/.test(line.slice(part.length)));
  return text.split(/\r\n?|\n/).flatMap((line, index) => {
    if (/^\s*(#|$)/.test(line) || continuesValue(line)) return [];
    if (Object.keys(parse(line)).length === 0) return `.env:${index + 1} is not NAME=value, so it is ignored.`;
    const isCut = /^[^=]*=\s*[^\s"'`#]+#/.test(line);
    return isCut ? `.env:${index + 1} has a # that cuts its value short. Put the value in quotes to keep it.` : [];
  });
}
