import { z } from "zod";
import type { JsonObject } from "../../core/base/json.ts";
import { Guide } from "../../core/repair/guide.ts";
import { MOST_ISSUES, mismatch } from "../../core/repair/report.ts";
import type { Compiled } from "./compile.ts";

export function compileZod(schema: z.ZodType): Compiled {
  let guide: Guide | undefined;
  return {
    get guide(): Guide {
      guide ??= new Guide(
        z.toJSONSchema(schema, { io: "input", unrepresentable: "any", override }) as JsonObject,
        "first",
      );
      return guide;
    },
    async check(value) {
      const parsed = await z.safeParseAsync(schema, value);
      if (parsed.success) return { ok: true, value: parsed.data };
      return { ok: false, problems: describe(parsed.error.issues, value, []) };
    },
  };
}

/** Corrects the places where zod takes more, or less, than its JSON Schema says. */
function override(context: { zodSchema: z.core.$ZodTypes; jsonSchema: z.core.JSONSchema.BaseSchema }): void {
  const { def } = context.zodSchema._zod;
  const node = context.jsonSchema as JsonObject;
  if (def.type === "pipe" && def.in._zod.def.type === "transform") {
    for (const keyword of Object.keys(node)) delete node[keyword];
  }
  // A coerced boolean is left out on purpose: zod reads "false" as true.
  if (def.type === "number" && def.coerce) node.type = ["number", "string"];
  if (def.type === "string" && def.coerce) node.type = ["string", "number", "boolean"];
  if (def.type === "object" && !def.catchall && Object.keys(def.shape).length === 0) node.additionalProperties = false;
}

function describe(issues: readonly z.core.$ZodIssue[], root: unknown, base: PropertyKey[]): string[] {
  return issues.slice(0, MOST_ISSUES).flatMap((issue) => {
    const path = [...base, ...issue.path];
    if (issue.code !== "invalid_union" || issue.errors.length === 0 || issue.message !== "Invalid input") {
      return mismatch(root, path, plain(issue));
    }
    // zod says only "Invalid input" of a union. The member that came closest says more.
    const entered = issue.errors.filter((member) => member.some((inner) => inner.path.length > 0));
    const [closest] = entered.sort((a, b) => a.length - b.length);
    if (closest) return describe(closest, root, path);
    return mismatch(root, path, [...new Set(issue.errors.flat().map(plain))].join(", or "));
  });
}

function plain(issue: z.core.$ZodIssue): string {
  return issue.message.replace(/^Invalid (input|option): /, "").replace(/, received \w+$/, "");
}
