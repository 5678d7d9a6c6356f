import { ModelError, type ModelErrorKind } from "../core/model.ts";
import { retryAfterMs } from "../core/retry-after.ts";

const OVERFLOW =
  /input tokens exceeded|(prompt|input) is too long|exceeds? (the )?(available |model's )?context|too many total text bytes|maximum context length|context.length.exceeded|exceed_context_size|exceeds the maximum number of tokens|longer than the maximum model length|too many input tokens/i;

/** The provider says that this model has no tool calling. */
export class NoToolsError extends ModelError {
  constructor(message: string) {
    super("rejected", `${message} Set toolCalling: "prompt" on the model.`);
  }
}

/** Ask only after ruling out a throttle: those speak of too many tokens as well. */
export function saysOverflow(message: string): boolean {
  return OVERFLOW.test(message);
}

export function kindOfStatus(status: number): ModelErrorKind {
  if (status === 429) return "throttled";
  if (status === 413) return "overflow";
  if ([401, 402, 403, 404].includes(status)) return "auth";
  return status >= 500 || [408, 409, 424].includes(status) ? "unavailable" : "rejected";
}

export function retryAfterOf(header: (name: string) => string | null | undefined): number | undefined {
  return retryAfterMs(
    header("retry-after-ms")
      ?.match(/^\d+(\.\d+)?$/)?.[0]
      .concat("ms") ?? header("retry-after"),
  );
}
