// Asks an MCP server's form at the prompt, one field at a time.

import type { Json, JsonObject } from "../../core/base/json.ts";
import { describeField, fieldProblem, fieldsOf, valueIn } from "../../core/journal/form.ts";
import type { Chat } from "./follow-turn.ts";

const ANY_LINE = /^.*$/s;

/** The answers, or undefined if the input ends first. An empty line leaves a field to its default. */
export async function fillForm(
  { keyboard, screen }: Chat,
  form: JsonObject,
  dismissed: AbortSignal,
): Promise<JsonObject | undefined> {
  const answers: [string, Json][] = [];
  for (const field of fieldsOf(form)) {
    screen.line(`  ${describeField(field)}`, "yellow");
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
