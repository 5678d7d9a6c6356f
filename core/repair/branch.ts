import { isJsonObject, type Json, type JsonObject } from "../base/json.ts";
import type { Guide } from "./guide.ts";

/** Keywords under which a key may be declared for some values only. */
const CONDITIONS = ["if", "dependentSchemas", "dependentRequired", "dependencies"];

/**
 * One alternative of a schema once its unions are expanded: a list of subschemas that all apply to a value. It checks
 * only types, enums and keys, so it admits all that the validator admits, and more.
 */
export class Branch {
  readonly parts: JsonObject[];
  readonly required: Set<string>;
  /** Every key that is declared or required. */
  readonly names: Set<string>;
  /** The values that `enum` and `const` list. */
  readonly choices: Json[];
  readonly takesExtraKeys: boolean;
  readonly #guide: Guide;
  readonly #patterns: { part: JsonObject; pattern: RegExp; node: Json }[];
  readonly #tupleLength: number;
  readonly #children = new Map<string, Branch[]>();

  constructor(parts: JsonObject[], guide: Guide) {
    this.parts = parts;
    this.#guide = guide;
    this.required = new Set(parts.flatMap((part) => list(part.required).map(String)));
    const declared = parts.flatMap((part) => Object.keys(table(part.properties)));
    this.names = new Set([...declared, ...this.required]);
    this.choices = parts.flatMap((part) => (part.const === undefined ? list(part.enum) : [part.const]));
    this.#patterns = parts.flatMap((part) =>
      Object.entries(table(part.patternProperties)).map(([text, node]) => ({ part, pattern: toRegExp(text), node })),
    );
    this.#tupleLength = Math.max(0, ...parts.map((part) => list(part.prefixItems ?? part.items).length));
    const extras = parts.map((part) => part.additionalProperties ?? part.unevaluatedProperties);
    this.takesExtraKeys =
      !extras.includes(false) &&
      (declared.length === 0 ||
        extras.some((extra) => extra !== undefined) ||
        this.#patterns.length > 0 ||
        parts.some((part) => CONDITIONS.some((keyword) => keyword in part)));
  }

  /** Checks the value's own type and enum, and not its fields or items. */
  admits(value: Json): boolean {
    const isListed = (choice: Json): boolean => choice === value || (isContainer(choice) && isContainer(value));
    return this.parts.every(
      (part) =>
        hasType(part, value) &&
        (part.const === undefined || isListed(part.const)) &&
        (!Array.isArray(part.enum) || part.enum.some(isListed)),
    );
  }

  knows(key: string): boolean {
    return this.names.has(key) || this.#patterns.some(({ pattern }) => pattern.test(key));
  }

  field(key: string): Branch[] {
    const matches = this.#patterns.map(({ pattern }) => pattern.test(key));
    // Undeclared keys share entries, or a model could grow the cache without end.
    return this.#child(this.names.has(key) ? `.${key}` : `*${matches}`, (part) => {
      const nodes = this.#patterns.filter((each, i) => matches[i] && each.part === part).map(({ node }) => node);
      const properties = table(part.properties);
      if (Object.hasOwn(properties, key)) return [properties[key], ...nodes];
      return nodes.length > 0 ? nodes : [part.additionalProperties || undefined];
    });
  }

  item(index: number): Branch[] {
    return this.#child(`[${Math.min(index, this.#tupleLength)}`, (part) => [
      Array.isArray(part.items)
        ? (part.items[index] ?? part.additionalItems)
        : (list(part.prefixItems)[index] ?? part.items),
    ]);
  }

  #child(id: string, nodesOf: (part: JsonObject) => (Json | undefined)[]): Branch[] {
    const branches =
      this.#children.get(id) ?? this.#guide.branches(this.parts.flatMap(nodesOf).filter((node) => node !== undefined));
    this.#children.set(id, branches);
    return branches;
  }
}

export function isContainer(value: unknown): value is Json[] | JsonObject {
  return typeof value === "object" && value !== null;
}

function hasType({ type, nullable }: JsonObject, value: Json): boolean {
  if (type === undefined || (value === null && nullable === true)) return true;
  const own = value === null ? "null" : Array.isArray(value) ? "array" : typeof value;
  const matches = (name: Json): boolean => name === own || (name === "integer" && Number.isInteger(value));
  return Array.isArray(type) ? type.some(matches) : matches(type);
}

function table(value: Json | undefined): JsonObject {
  return isJsonObject(value) ? value : {};
}

/** Patterns written for other engines often escape characters that Unicode mode forbids escaping, as in `\_`. */
export function toRegExp(pattern: string): RegExp {
  try {
    return new RegExp(pattern, "u");
  } catch {
    return new RegExp(pattern);
  }
}

export function list(value: Json | undefined): Json[] {
  return Array.isArray(value) ? value : [];
}
