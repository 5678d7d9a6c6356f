// Reads the header of a SKILL.md. Many that are published are not valid YAML, and other agents still take them.
import { isScalar, parseDocument } from "yaml";

export interface FrontMatter {
  name?: string | undefined;
  description?: string | undefined;
  /** `disable-model-invocation`: its author wants only a person to start it. */
  isManual: boolean;
}

const HEADER = /^\s*---[ \t]*\n(.*?)\n(?:---|\.\.\.)[ \t]*(?:\n|$)/s;

/** Undefined if the text has no header. */
export function frontMatterOf(text: string): FrontMatter | undefined {
  const [, header] = HEADER.exec(text.replace(/\r\n?/g, "\n")) ?? [];
  if (header === undefined) return undefined;
  const field = (key: string): string | undefined =>
    fieldOf(header, key)
      ?.replace(/[\s\p{Cc}]+/gu, " ")
      .trim() || undefined;
  return {
    name: field("name"),
    description: field("description"),
    isManual: field("disable-model-invocation")?.toLowerCase() === "true",
  };
}

/** Each field is parsed alone, so that a mistake in another costs nothing. One that is no YAML text is taken as written. */
function fieldOf(header: string, key: string): string | undefined {
  const indent = /^( *)[^\s#]/m.exec(header)?.[1] ?? "";
  const lines = header.replace(new RegExp(`^${indent}`, "gm"), "");
  const [, value] =
    new RegExp(`(?:^|\\n)["']?${key}["']? *:(.*?)(?=\\n["']?[\\w-]+["']? *:|\\n#|$)`, "s").exec(lines) ?? [];
  if (value === undefined) return undefined;
  const document = parseDocument(`value: ${value}`, { schema: "failsafe" });
  const node = document.errors.length === 0 ? document.get("value", true) : undefined;
  // YAML takes " #" for the start of a comment, and in a description it seldom is one.
  const isCut = isScalar(node) && node.type === "PLAIN" && node.comment && key === "description";
  return isScalar(node) && !isCut ? String(node.value) : value.replace(/^\s*[|>][+-]?\s*\n/, "");
}
