import { z } from "zod";
import type { JsonObject } from "../../core/base/json.ts";
import { type AnyTool, isZodSchema } from "../../core/define/tool.ts";
import { jsonSchemaOf } from "../schema/index.ts";
import { typeOf } from "./declarations.ts";

/** Under this key, an eval's stand-in has the type of the real tool's result. */
export const RESULT_TYPE = Symbol("result type");

/** The type of what a script gets from the tool. Undefined if no schema says. */
export function resultTypeOf(tool: AnyTool & { [RESULT_TYPE]?: string }): string | undefined {
  const { output, toModel } = tool;
  if (!output || toModel) return tool[RESULT_TYPE];
  try {
    const options = { io: "output", unrepresentable: "any" } as const;
    return typeOf(isZodSchema(output) ? (z.toJSONSchema(output, options) as JsonObject) : jsonSchemaOf(output));
  } catch {
    // A result's schema only has to check values, so some have no JSON Schema.
    return undefined;
  }
}
