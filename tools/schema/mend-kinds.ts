import type { Json } from "../../core/base/json.ts";
import type { Reading } from "./reading.ts";
import { line, show } from "./report.ts";

export interface Mend {
  /** What lenient validation did. */
  done: string;
  /** What strict validation says of it. */
  wrong: string;
  dropsKey?: boolean;
}

export function reread(path: string, sent: Json, meaning: Json): Mend {
  return {
    done: line(path, `read ${show(sent)} as ${show(meaning)}`),
    wrong: line(path, `expected ${show(meaning)}, got ${typeof sent === "string" ? "the string " : ""}${show(sent)}`),
  };
}

export function dropped(path: string, { names }: Reading): Mend {
  const known = names.size > 0 ? `. The keys are: ${[...names].join(", ")}` : "";
  return {
    done: line(path, "dropped, as it is an unknown key"),
    wrong: line(path, `unknown key${known}`),
    dropsKey: true,
  };
}

export function renamed(path: string, name: string): Mend {
  return { done: line(path, `renamed to ${show(name)}`), wrong: line(path, `expected the key ${show(name)}`) };
}

export function omitted(path: string): Mend {
  return { done: line(path, "left out, as it was null"), wrong: line(path, "got null. Leave the key out instead") };
}
