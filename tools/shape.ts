import type { Attachment } from "../core/attachment.ts";
import type { Json } from "../core/json.ts";
import { failure, type Outcome } from "../core/outcome.ts";
import { causeOf } from "../core/text.ts";
import { type Call, toolDeadline } from "./call.ts";
import { toJson } from "./results/index.ts";
import { validate } from "./schema/index.ts";

/** A result as JSON, before any limit. */
export type Shaped = {
  forModel: Json;
  /** Set if `toModel` made `forModel` out of it. */
  whole?: Json;
  attachments: Attachment[];
};

/** Checks what a tool returned and makes JSON of it. The tool has run by now, so no failure here is retried. */
export async function shape(call: Call, returned: unknown): Promise<Shaped | Outcome> {
  const { output, toModel } = call.tool;
  const checked = output ? await validate(output, returned) : { ok: true as const, value: returned };
  if (!checked.ok) return badResult(`its result does not match its output schema. ${checked.problem}`);
  const whole = toJson(checked.value);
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
