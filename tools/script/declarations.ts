// Tells the model which tools a script can call, as TypeScript declarations made from their schemas.
import { isJsonObject, type Json, type JsonObject, utf8Bytes } from "../../core/base/json.ts";
import { scriptMayCall, type ToolSpec } from "../../core/journal/spec.ts";

const DECLARATION_BYTES = 8 * 1024;
/** A type that is longer or deeper says no more than the schema that the model has anyway. */
const TYPE = { length: 1000, depth: 6, parts: 300 };
const OTHERS = "Any other tool that you may call is there too, under its name, and takes what its schema says.";
const UNTYPED = "A result of type any is what you would read yourself, which may be text or a summary.";

/** The tools, with the declarations added to the description of each that runs scripts. */
export function withDeclarations(tools: readonly ToolSpec[]): ToolSpec[] {
  return tools.map((tool) => {
    const { runs } = tool;
    if (runs?.in !== "script") return tool;
    let left = DECLARATION_BYTES;
    const lines: string[] = [];
    const callable = tools.filter((each) => scriptMayCall(runs, each));
    // The model has each tool's arguments anyway, and learns a result's type only here.
    const typedFirst = callable.sort((a, b) => Number(!a.returns) - Number(!b.returns));
    for (const { name, schema, returns = "any" } of typedFirst) {
      const line = `  ${keyOf(name)}(args: ${typeOf(schema)}): Promise<${returns}>;`;
      left -= utf8Bytes(line);
      if (left < 0) break;
      lines.push(line);
    }
    const declared = ["declare const tools: {", ...lines, "};"].join("\n");
    const rest = runs.tools ? `A script may call only these: ${runs.tools.join(", ")}.` : OTHERS;
    return { ...tool, description: `${tool.description}\n\n${declared}\n${rest} ${UNTYPED}` };
  });
}

/** A JSON Schema as a TypeScript type, on one line. */
export function typeOf(root: JsonObject): string {
  let parts = 0;
  const write = (schema: Json | undefined, depth: number): string => {
    if (!isJsonObject(schema) || depth > TYPE.depth || ++parts > TYPE.parts) return "any";
    const inner = (each: Json | undefined): string => write(each, depth + 1);
    const { $ref, type, anyOf = schema.oneOf, allOf, items, properties, required, additionalProperties } = schema;
    if (typeof $ref === "string") return inner(resolve(root, $ref));
    if ("const" in schema) return JSON.stringify(schema.const);
    if (Array.isArray(schema.enum)) return schema.enum.map((value) => JSON.stringify(value)).join(" | ");
    if (Array.isArray(type)) return type.map((each) => write({ ...schema, type: each }, depth)).join(" | ");
    if (type === "array") return `Array<${inner(items)}>`;
    if (type === "integer") return "number";
    if (typeof type === "string" && type !== "object") return type;
    if (isJsonObject(properties)) {
      const mark = (name: string): string => (Array.isArray(required) && required.includes(name) ? "" : "?");
      const fields = Object.entries(properties).map(([name, each]) => `${keyOf(name)}${mark(name)}: ${inner(each)}`);
      return fields.length > 0 ? `{ ${fields.join("; ")} }` : "{}";
    }
    if (Array.isArray(anyOf)) return anyOf.map(inner).join(" | ");
    if (Array.isArray(allOf)) return allOf.map((each) => `(${inner(each)})`).join(" & ");
    return type === "object" ? `Record<string, ${inner(additionalProperties)}>` : "any";
  };
  const type = write(root, 0);
  return type.length <= TYPE.length ? type : "any";
}

function resolve(root: JsonObject, ref: string): Json | undefined {
  const [start, ...path] = ref.split("/");
  const step = (at: Json | undefined, name: string): Json | undefined => (isJsonObject(at) ? at[name] : undefined);
  return start === "#" ? path.reduce(step, root) : undefined;
}

function keyOf(name: string): string {
  return /^[A-Za-z_$][\w$]*$/.test(name) ? name : JSON.stringify(name);
}
