import type { Json } from "../base/json.ts";
import type { PromptTool } from "../define/model.ts";
import { markOf } from "../wire/activities.ts";
import { Guide } from "./guide.ts";
import { repair } from "./repair.ts";

/** The mark that equal calls share, however each was spelled, and whether or not it left out a default. */
export function plainMarkOf({ name, schema }: PromptTool, input: Json): string {
  try {
    return markOf(name, repair(new Guide(schema, "all"), input, { defaults: "drop" }).json ?? input);
  } catch {
    // A workflow calls this, and a schema that cannot be read, as with a bad pattern, must not fail its task.
    return markOf(name, input);
  }
}
