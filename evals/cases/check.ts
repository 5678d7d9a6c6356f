import { isJsonObject, type Json } from "../../core/base/json.ts";
import type { Trial } from "../plan.ts";
import { quote } from "../text.ts";
import { fits, isMatcher, MATCHERS } from "../trials/match.ts";
import type { OfferedTool } from "../trials/resolve.ts";
import { type CallPattern, patternsOf } from "./case.ts";
import { throwMistakes } from "./read.ts";

/** Refuses a case that names a tool or an argument which is not there. It would never fail, or never pass. */
export function checkAgainstTools(trials: readonly Trial[]): void {
  // A tool counts if any case is offered it, since one case may check that its actor is not.
  const tools = new Map<string, Map<string, OfferedTool>>();
  for (const tool of trials.flatMap(({ resolved }) => resolved.flatMap((turn) => turn.tools))) {
    tools.set(tool.name, (tools.get(tool.name) ?? new Map()).set(tool.policy.fingerprint, tool));
  }
  const problemOf = ({ tool, input }: CallPattern): string | undefined => {
    const names = [...tools.keys()].join(", ") || "none";
    if (!tools.has(tool)) return `the model is offered no tool ${quote(tool)}. The tools are: ${names}.`;
    const problems = [...(tools.get(tool)?.values() ?? [])].map(
      ({ schema }) => input && schemaMismatch(input, schema, tool),
    );
    return problems.every(Boolean) ? problems[0] : undefined;
  };
  const patterns = new Set(trials.flatMap((trial) => patternsOf(trial.case)));
  throwMistakes(
    [...patterns].flatMap((pattern) => {
      const problem = problemOf(pattern);
      return problem ? `${pattern.where}: ${problem}` : [];
    }),
  );
}

/** Looks only at plain `type`, `enum`, `properties` and `items`, so it lets through whatever it is unsure of. */
function schemaMismatch(pattern: Json, schema: Json | undefined, path: string): string | undefined {
  if (!isJsonObject(schema) || isMatcher(pattern) || pattern === null) return undefined;
  const { type, enum: choices, properties, items } = schema;
  const kind = Array.isArray(pattern) ? "array" : typeof pattern;
  if (typeof type === "string" && type.replace("integer", "number") !== kind) {
    const fixes = { string: "Quote it.", boolean: "Write true or false." };
    const fix = isJsonObject(pattern)
      ? `The matchers are: ${MATCHERS.join(", ")}.`
      : (fixes[type as keyof typeof fixes] ?? "Change it.");
    return `${path} has the type ${type}, so it can never be ${quote(pattern, 60)}. ${fix}`;
  }
  if (Array.isArray(choices) && !choices.some((choice) => fits(pattern, choice)))
    return `${path} is one of ${quote(choices)}, so it can never be ${quote(pattern, 60)}.`;
  if (typeof pattern !== "object") return undefined;
  const isOpen = ["additionalProperties", "patternProperties", "allOf", "anyOf", "oneOf", "$ref"].some(
    (key) => schema[key],
  );
  const problems = Object.entries(pattern).map(([key, member]) => {
    if (Array.isArray(pattern)) return schema.prefixItems ? undefined : schemaMismatch(member, items, `${path}.${key}`);
    if (!isJsonObject(properties)) return undefined;
    if (Object.hasOwn(properties, key)) return schemaMismatch(member, properties[key], `${path}.${key}`);
    return isOpen
      ? undefined
      : `${path} has no ${quote(key)}. It has: ${Object.keys(properties).join(", ") || "nothing"}.`;
  });
  return problems.find(Boolean);
}
