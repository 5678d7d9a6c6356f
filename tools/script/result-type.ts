import { z } from "zod";
import type { JsonObject } from "../../core/base/json.ts";
import { type AnyTool, isZodSchema } from "../../core/define/tool.ts";
import { jsonSchemaOf } from "../schema/index.ts";
import { typeOf } from "./declarations.ts";

/** The type of what a script gets from the tool. Undefined if no schema says. */
export function resultTypeOf({ output, toModel }: AnyTool): string | undefined {
  if (!output || toModel) return undefined;
  try {
    const options = { io: "output", unrepresentable: "any" } as const;
    return typeOf(isZodSchema(output) ? (z.toJSONSchema(output, options) as JsonObject) : jsonSchemaOf(output));
  } catch {
    // A result's schema only has to check values, so some have no JSON Schema.
    return undefined;
  }
}
