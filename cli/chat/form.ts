// Asks an MCP server's form at the prompt, one field at a time.

import type { Json, JsonObject } from "../../core/base/json.ts";
import { type FormField, fieldProblem, fieldsOf } from "../../core/journal/form.ts";
import { describeField } from "../output/request-text.ts";
import type { Chat } from "./follow-turn.ts";

const ANY_LINE = /^.*$/s;
const BOOLEANS: Record<string, boolean> = { y: true, yes: true, true: true, n: false, no: false, false: false };

/** The answers, or undefined if the input ends first. An empty line leaves a field to its default. */
export async function fillForm(
  { keyboard, screen }: Chat,
  form: JsonObject,
  dismissed: AbortSignal,
): Promise<JsonObject | undefined> {
  const answers: [string, Json][] = [];
  for (const field of fieldsOf(form)) {
    screen.line(describeField(field), "yellow");
    for (;;) {
      const typed = await keyboard.reply("  > ", ANY_LINE, dismissed);
      if (typed === undefined) return undefined;
      const value = typed === "" ? (field.schema.default ?? undefined) : valueIn(field, typed);
      const problem = fieldProblem(field, value);
      if (problem) screen.line(`  Try again: ${problem}.`, "red");
      else if (value !== undefined) answers.push([field.name, value]);
      if (!problem) break;
    }
  }
  return Object.fromEntries(answers);
}

/** Text that is not of the field's type stays text, so that the check says what is expected. */
function valueIn({ schema: { type } }: FormField, typed: string): Json {
  if (type === "array") return typed.split(",").map((item) => item.trim());
  if (type === "boolean")
    return Object.hasOwn(BOOLEANS, typed.toLowerCase()) ? (BOOLEANS[typed.toLowerCase()] as boolean) : typed;
  return (type === "number" || type === "integer") && Number.isFinite(Number(typed)) ? Number(typed) : typed;
}
