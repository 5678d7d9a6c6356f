import { isJsonObject, type Json, type JsonObject } from "../../../core/base/json.ts";
import type { Prompt, ProposedCall } from "../../../core/define/model.ts";
import type { Source } from "./source.ts";
import { writeValue } from "./values.ts";

const NAMESPACES = ["default_api.", "functions.", "tools."];

/** The state of one try at reading calls from a place in the reply. Each syntax's reader adds to it. */
export interface CallParse {
  source: Source;
  catalogue: Catalogue;
  /** A marker such as `<tool_call>` said that a call follows. Otherwise only a call to an offered tool counts. */
  isExplicit: boolean;
  calls: ProposedCall[];
  /** The tool of the call being read, once it is known. It outlives a failure. */
  tool?: string | undefined;
}

/** What the parser needs to know of a prompt: the offered tools, their parameters and the answer's schema. */
export class Catalogue {
  /** Every way in which a Python-style call to an offered tool can begin. */
  readonly callOpeners: string[];
  readonly #schemas: Map<string, JsonObject>;
  readonly #output: JsonObject | undefined;

  constructor({ tools, output }: Pick<Prompt, "tools" | "output">) {
    this.#schemas = new Map(tools.map((tool) => [tool.name, tool.schema]));
    this.#output = output;
    const plain = tools.flatMap(({ name }) => ["", ...NAMESPACES].map((namespace) => `${namespace}${name}(`));
    this.callOpeners = plain.flatMap((opener) => [opener, `print(${opener}`]);
  }

  offers(name: string): boolean {
    return this.#schemas.has(this.resolve(name));
  }

  /** Takes off a namespace that the model put before an offered tool's name. */
  resolve(name: string): string {
    const bare = name.slice(NAMESPACES.find((namespace) => name.startsWith(namespace))?.length);
    return !this.#schemas.has(name) && this.#schemas.has(bare) ? bare : name;
  }

  parameters(tool: string): string[] {
    return Object.keys(this.#properties(tool));
  }

  required(tool: string): string[] {
    return requiredOf(this.#schemas.get(this.resolve(tool)));
  }

  /** The JSON types that a parameter may have. Empty if its schema does not say. */
  types(tool: string, parameter: string): string[] {
    return typesOf(this.#properties(tool)[parameter], this.#schemas.get(this.resolve(tool)) ?? {}, 0);
  }

  /** Whether `object` might be the JSON answer that the prompt asks for. */
  mayBeOutput(object: JsonObject): boolean {
    return this.#output !== undefined && requiredOf(this.#output).every((key) => Object.hasOwn(object, key));
  }

  /** A null for an optional parameter that cannot be null means "not given", as Python's `None` does. */
  call(tool: string, input: Json): ProposedCall {
    const isGiven = ([key, value]: [string, Json]): boolean => {
      const types = value === null ? this.types(tool, key) : [];
      return types.length === 0 || types.includes("null") || this.required(tool).includes(key);
    };
    const given = isJsonObject(input) ? Object.fromEntries(Object.entries(input).filter(isGiven)) : input;
    return { type: "call", tool: this.resolve(tool), arguments: writeValue(given) };
  }

  #properties(tool: string): JsonObject {
    const properties = this.#schemas.get(this.resolve(tool))?.properties;
    return isJsonObject(properties) ? properties : {};
  }
}

function requiredOf(schema: JsonObject | undefined): string[] {
  return Array.isArray(schema?.required) ? schema.required.map(String) : [];
}

function typesOf(schema: Json | undefined, root: JsonObject, depth: number): string[] {
  if (!isJsonObject(schema) || depth > 4) return [];
  if (schema.type) return [schema.type, schema.nullable ? "null" : []].flat().map(String);
  if (Array.isArray(schema.enum)) return schema.enum.map(typeOf);
  if (schema.const !== undefined) return [typeOf(schema.const)];
  if (typeof schema.$ref === "string") {
    const step = (node: Json | undefined, key: string): Json | undefined =>
      isJsonObject(node) ? node[key] : undefined;
    return typesOf(schema.$ref.split("/").slice(1).reduce(step, root), root, depth + 1);
  }
  const branches = schema.anyOf ?? schema.oneOf ?? schema.allOf;
  return Array.isArray(branches) ? branches.flatMap((branch) => typesOf(branch, root, depth + 1)) : [];
}

function typeOf(value: Json): string {
  if (value === null) return "null";
  return Array.isArray(value) ? "array" : typeof value;
}
