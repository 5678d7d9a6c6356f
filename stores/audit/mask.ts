import { isJsonObject, type Json } from "../../core/base/json.ts";
import type { AuditFact, AuditOptions } from "../../core/wire/audit.ts";

const MASKED = "[masked]";
/** No call's arguments nest this deep, but an approver's or a hook's could. */
const DEEPEST = 64;

/** The raw arguments that the config lets a record keep, if any. */
export function rawArgumentsOf({ tool = "", status, input }: AuditFact, options: AuditOptions): Json | undefined {
  const { arguments: kept = false, mask = [] } = options;
  if (input === undefined || !(typeof kept === "boolean" ? kept : kept.includes(tool))) return undefined;
  // Arguments that fit no schema may hold a secret under any name.
  if (mask.length > 0 && (status === "invalid" || !isJsonObject(input))) return undefined;
  return masked(input, new Set(mask.map(plainName)), DEEPEST);
}

function masked(value: Json, names: ReadonlySet<string>, depth: number): Json {
  if (depth === 0) return MASKED;
  if (typeof value === "string") return holdsField(value, names) ? MASKED : value;
  if (Array.isArray(value)) return value.map((item) => masked(item, names, depth - 1));
  if (!isJsonObject(value)) return value;
  return Object.fromEntries(
    Object.entries(value).map(([name, item]) => [
      name,
      names.has(plainName(name)) ? MASKED : masked(item, names, depth - 1),
    ]),
  );
}

/** Models often send a nested object as JSON text. */
function holdsField(text: string, names: ReadonlySet<string>): boolean {
  if (!/^\s*[[{"]/.test(text)) return false;
  const plain = plainName(text).replaceAll("\\", "");
  return [...names].some((name) => plain.includes(`"${name}"`));
}

function plainName(name: string): string {
  return name.toLowerCase().replace(/[_-]/g, "");
}
