// Each scenario has a folder in stored/. Its files are gzipped, and otherwise as Outlast or Temporal wrote them.
import { existsSync, mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { dirname, join, sep } from "node:path";
import { fileURLToPath } from "node:url";
import { gunzipSync, gzipSync } from "node:zlib";
import { type History, HistoryProto } from "../support/history.ts";

/** By path, with forward slashes. */
export type Files = Map<string, Buffer>;

/** It protects nothing. It must never change, since stored data is sealed and signed with it. */
export const KEYS = `fixture:${Buffer.from("The key of the stored histories.").toString("base64")}`;

/** The entries that each of a scenario's histories appends, with their hashes. */
export const JOURNALS = "journals.json";

const STORED = fileURLToPath(new URL("stored", import.meta.url));

export function isStored(scenario: string): boolean {
  return existsSync(join(STORED, scenario));
}

export function store(scenario: string, files: Files): void {
  writeFiles(join(STORED, scenario), new Map([...files].map(([path, bytes]) => [`${path}.gz`, gzipSync(bytes)])));
}

/** Every scenario's files, under its name. */
export function loadStored(): Map<string, Files> {
  const unzipped = (files: Files): Files =>
    new Map([...files].map(([path, bytes]) => [path.replace(/\.gz$/, ""), gunzipSync(bytes)]));
  return new Map(readdirSync(STORED).map((scenario) => [scenario, unzipped(readFiles(join(STORED, scenario)))]));
}

/** In the order in which they were recorded: a workflow's runs, oldest first, and then the next workflow's. */
export function historiesIn(files: Files): History[] {
  return [...files].filter(([path]) => path.startsWith("histories/")).map(([, bytes]) => HistoryProto.decode(bytes));
}

export function startOf(history: History) {
  return history.events![0]!.workflowExecutionStartedEventAttributes!;
}

export function readFiles(folder: string): Files {
  const paths = readdirSync(folder, { recursive: true, encoding: "utf8" }).sort();
  const files = paths.filter((path) => statSync(join(folder, path)).isFile());
  return new Map(files.map((path) => [path.replaceAll(sep, "/"), readFileSync(join(folder, path))]));
}

export function writeFiles(folder: string, files: Files): void {
  for (const [path, bytes] of files) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), bytes);
  }
}
