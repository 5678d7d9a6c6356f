// The first check of any input. A schema spends time and memory on each item, and recurses, so it comes after these.
import { INPUT } from "./sizes.ts";
import { formatBytes } from "./text.ts";

const TOO_DEEP = `is nested more than ${INPUT.depth} levels deep`;
const TOO_MANY = `holds more than ${INPUT.values} values`;
const TOO_WIDE = `has an object with more than ${INPUT.fields} fields`;
const TOO_LONG = `holds more than ${formatBytes(INPUT.characters)} of text`;

/** Says which limit a value passes, as the end of a sentence about it. The work is bounded by the limits. */
export function excessIn(value: unknown): string | undefined {
  const ancestors: unknown[] = [];
  let [values, characters] = [1, 0];

  function visit(item: unknown): string | undefined {
    if (typeof item === "string") characters += item.length;
    if (characters > INPUT.characters) return TOO_LONG;
    // Bytes, dates and signals are not walked by any schema either.
    if (!Array.isArray(item) && !isRecord(item)) return undefined;
    if (ancestors.includes(item)) return "contains itself";
    if (ancestors.length === INPUT.depth) return TOO_DEEP;
    const keys = Array.isArray(item) ? undefined : Object.keys(item);
    if (keys && keys.length > INPUT.fields) return TOO_WIDE;
    const length = (keys ?? (item as unknown[])).length;
    values += length;
    if (values > INPUT.values) return TOO_MANY;
    ancestors.push(item);
    for (let index = 0; index < length; index++) {
      const key = keys?.[index];
      characters += key?.length ?? 0;
      const excess = visit((item as Record<string, unknown>)[key ?? index]);
      if (excess) return excess;
    }
    ancestors.pop();
    return undefined;
  }

  return visit(value);
}

/** Like `excessIn`, for JSON text, since parsing takes many times the text's size. The caller limits its length. */
export function excessInJson(text: string): string | undefined {
  // How many fields each enclosing list or object had, at the point where the next one opened.
  const outer: number[] = [];
  let [values, fields] = [1, 0];
  for (let index = 0; index < text.length; index++) {
    const character = text[index];
    if (character === '"') index = endOfString(text, index);
    else if (character === ":") fields += 1;
    else if (character === ",") values += 1;
    else if (character === "]" || character === "}") fields = outer.pop() ?? 0;
    else if (character === "[" || character === "{") {
      outer.push(fields);
      fields = 0;
      // This counts its first member, and so one too many if it is empty.
      values += 1;
    }
    if (outer.length > INPUT.depth) return TOO_DEEP;
    if (values > INPUT.values) return TOO_MANY;
    if (fields > INPUT.fields) return TOO_WIDE;
  }
  return undefined;
}

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && Object.prototype.toString.call(value) === "[object Object]";
}

function endOfString(text: string, start: number): number {
  for (let end = text.indexOf('"', start + 1); end !== -1; end = text.indexOf('"', end + 1)) {
    let before = end - 1;
    while (text[before] === "\\") before -= 1;
    if ((end - before) % 2 === 1) return end;
  }
  return text.length;
}
