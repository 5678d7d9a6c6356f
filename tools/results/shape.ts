import type { Json } from "../../core/base/json.ts";
import { causeOf } from "../../core/base/text.ts";
import type { Attachment } from "../../core/define/attachment.ts";
import { failure, type Outcome } from "../../core/journal/outcome.ts";
import { type Call, toolDeadline } from "../call.ts";
import { validate } from "../schema/index.ts";
import { toJson } from "./index.ts";

/** A result as JSON, before any limit. */
export type Shaped = {
  forModel: Json;
  /** Set if `forModel` is something else: what `toModel` made of it, or it with its text. */
  whole?: Json;
  attachments: Attachment[];
};

/** A result with words beside it. The model reads both, and code that expects the result gets that alone. */
export class ResultWithText {
  readonly result: Json;
  readonly content: string[];

  constructor(result: Json, content: string[]) {
    this.result = result;
    this.content = content;
  }
}

/** Checks what a tool returned and makes JSON of it. The tool has run by now, so no failure here is retried. */
export async function shape(call: Call, returned: unknown): Promise<Shaped | Outcome> {
  const { output, toModel } = call.tool;
  const { result, content } = returned instanceof ResultWithText ? returned : { result: returned, content: undefined };
  const checked = output ? await validate(output, result) : { ok: true as const, value: result };
  if (!checked.ok) return badResult(`its result does not match its output schema. ${checked.problem}`);
  const whole = toJson(checked.value);
  if (!toModel && content)
    return { forModel: toJson({ result: whole.json, content }).json, whole: whole.json, attachments: [] };
  if (!toModel) return { forModel: whole.json, attachments: whole.attachments };
  try {
    const deadline = toolDeadline({ ...call, signal: new AbortController().signal });
    const { json, attachments } = toJson(await deadline.run(() => toModel(checked.value as never)));
    return { forModel: json, whole: whole.json, attachments };
  } catch (error) {
    call.logDetail("warn", "toModel threw", causeOf(error), error);
    return badResult(`its result could not be summarised: ${causeOf(error)}`);
  }
}

export function badResult(problem: string): Outcome {
  return failure("bad_result", `The tool ran, but ${problem}`);
}
