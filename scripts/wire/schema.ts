// Writes docs/wire.schema.json from the types that the workflow and the client are compiled against.
import { writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { createGenerator } from "ts-json-schema-generator";

export const SCHEMA_FILE = fileURLToPath(new URL("../../docs/wire.schema.json", import.meta.url));

/** Its objects allow no member that the types lack. */
export function closedSchema(): object {
  // It resolves no package and loads the smallest library, which saves most of the time.
  const tsconfig = fileURLToPath(new URL("tsconfig.json", import.meta.url));
  const schema = createGenerator({ tsconfig, type: "Wire", topRef: false, skipTypeCheck: true }).createSchema("Wire");
  // Its type is `unknown`, which includes the `undefined` that JSON leaves out.
  const answer = schema.definitions?.Answer as { required: string[] };
  answer.required = answer.required.filter((name) => name !== "output");
  return schema;
}

/** A later version may add members, which a client must be able to ignore. An agent's spec is Outlast's own affair. */
export function publishedSchema(closed: object): object {
  const open = (name: string, value: unknown) => {
    if (name === "AgentSpec") return { type: "object" };
    return name === "additionalProperties" && value === false ? undefined : value;
  };
  const { definitions, ...root } = JSON.parse(JSON.stringify(closed, open));
  const used = new Set(namesIn(root));
  for (const name of used) for (const each of namesIn(definitions[name])) used.add(each);
  return { ...root, definitions: Object.fromEntries([...used].sort().map((name) => [name, definitions[name]])) };
}

function namesIn(schema: object): string[] {
  return JSON.stringify(schema).match(/(?<="#\/definitions\/)\w+/g) ?? [];
}

if (process.argv.includes("--write")) {
  writeFileSync(SCHEMA_FILE, `${JSON.stringify(publishedSchema(closedSchema()), null, 2)}\n`);
}
