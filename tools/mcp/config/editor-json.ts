import jsonc, { type Node, type ParseError } from "jsonc-parser";
import { ConfigError } from "../../../core/base/errors.ts";
import type { Json } from "../../../core/base/json.ts";
import { decodeText } from "../../decode-text.ts";

/** JSON as editors keep it, with comments and trailing commas. An error shows no text of it, which may be a secret. */
export function parseEditorJson(bytes: Uint8Array, path: string): Json {
  const text = decodeText(bytes, path);
  const refuse = (offset: number, problem: string): ConfigError => {
    const lines = text.slice(0, offset).split(/\r\n?|\n/);
    return new ConfigError(`${path}:${lines.length}:${(lines.at(-1)?.length ?? 0) + 1}: ${problem}`);
  };
  const errors: ParseError[] = [];
  const tree = jsonc.parseTree(text, errors, { allowTrailingComma: true });
  const [first] = errors;
  if (first || !tree) {
    const offset = first?.offset ?? 0;
    throw refuse(offset, `this is not valid JSON (${first ? describe(first, text[offset] ?? "") : "it is empty"}).`);
  }
  const repeated = repeatedKey(tree);
  if (repeated) throw refuse(repeated.offset, "this key is in its object twice. Remove one.");
  return jsonc.getNodeValue(tree) as Json;
}

function describe({ error }: ParseError, character: string): string {
  if (/['“”‘’]/.test(character)) return 'use straight double quotes: "';
  const code = jsonc.printParseErrorCode(error);
  if (/Escape|Unicode/.test(code)) return "write a backslash as \\\\";
  return code.replace(/(?<=.)[A-Z]/g, " $&").toLowerCase();
}

function repeatedKey({ type, children = [] }: Node): Node | undefined {
  const seen = new Set<unknown>();
  const keys = type === "object" ? children.flatMap((property) => property.children?.[0] ?? []) : [];
  return keys.find(({ value }) => seen.size === seen.add(value).size) ?? children.map(repeatedKey).find(Boolean);
}
