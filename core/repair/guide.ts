import { isJsonObject, type Json, type JsonObject } from "../base/json.ts";
import { Branch, list } from "./branch.ts";

const MOST_BRANCHES = 512;
const DEEPEST_REFERENCE = 32;
/** Replaces a subschema that cannot be expanded. It allows any key, so no argument is dropped because of it. */
const OPAQUE: JsonObject = { additionalProperties: true };

/** A JSON Schema with its references and unions expanded into branches, which guide the repair of arguments. */
export class Guide {
  readonly root: Branch[];
  /** For a place that the schema says nothing of. */
  readonly anything: Branch[];
  /** Whether a value that fits several members of a union keeps the keys of all, or only those of the first. */
  readonly unions: "all" | "first";
  /** Whether the schema may name a field that every object inherits, like `constructor`. */
  readonly namesInherited: boolean;
  readonly #schema: JsonObject;

  constructor(schema: JsonObject, unions: "all" | "first") {
    this.#schema = schema;
    this.unions = unions;
    this.root = this.branches([schema]);
    this.anything = [new Branch([], this)];
    const text = JSON.stringify(schema);
    this.namesInherited = Object.getOwnPropertyNames(Object.prototype).some((name) => text.includes(`"${name}":`));
  }

  /** The alternatives that satisfy all of `nodes`. */
  branches(nodes: Json[]): Branch[] {
    const ways = product(nodes.map((node) => this.#expand(node, [], { steps: 20 * MOST_BRANCHES })));
    return ways.map((parts) => new Branch([...new Set(parts)], this));
  }

  #expand(node: Json | undefined, trail: Json[], budget: { steps: number }): JsonObject[][] {
    if (node === false) return [];
    if (!isJsonObject(node) || trail.includes(node) || trail.length > DEEPEST_REFERENCE || budget.steps-- < 0) {
      return [[OPAQUE]];
    }
    const expand = (inner: Json | undefined): JsonObject[][] => this.#expand(inner, [...trail, node], budget);
    const factors = [[[node]], ...list(node.allOf).map(expand)];
    if (typeof node.$ref === "string") factors.push(expand(resolve(this.#schema, node.$ref)));
    if (node.$dynamicRef || node.$recursiveRef) factors.push([[OPAQUE]]);
    for (const union of [node.anyOf, node.oneOf]) if (Array.isArray(union)) factors.push(union.flatMap(expand));
    return product(factors);
  }
}

/** Follows a JSON Pointer into the same document. Anchors and other documents give undefined. */
export function resolve(root: JsonObject, reference: string): Json | undefined {
  if (reference !== "#" && !reference.startsWith("#/")) return undefined;
  let node: Json | undefined = root;
  for (const key of pointerKeys(unescapeUri(reference))) {
    node = typeof node === "object" && node !== null && Object.hasOwn(node, key) ? Reflect.get(node, key) : undefined;
  }
  return node;
}

export function pointerKeys(pointer: string): string[] {
  const [, ...keys] = pointer.split("/");
  return keys.map((key) => key.replaceAll("~1", "/").replaceAll("~0", "~"));
}

function product(factors: JsonObject[][][]): JsonObject[][] {
  if (factors.reduce((count, ways) => count * ways.length, 1) > MOST_BRANCHES) return [[OPAQUE]];
  return factors.reduce((all, ways) => all.flatMap((left) => ways.map((right) => [...left, ...right])), [[]]);
}

function unescapeUri(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}
