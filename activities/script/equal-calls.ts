import type { Effect } from "../../core/define/tool.ts";
import type { ScriptCall } from "../../core/wire/script.ts";

interface Equal {
  count: number;
  again: number;
  /** When each succeeded, since `again` last grew. */
  doneAt: number[];
}

/**
 * Tells a script's equal calls apart, by the script's own order and not by timing, so that they keep their idempotency
 * keys through a reset. A time here is the number of outcomes that the script has been given.
 */
export class EqualCalls {
  readonly #byMark = new Map<string, Equal>();
  /** The newest call with an effect, and the newest that differs from it. */
  #effects: { mark: string; at: number }[] = [];

  made(mark: string, effect: Effect, at: number): Pick<ScriptCall, "nth" | "again"> {
    const equal = this.#byMark.get(mark) ?? { count: 0, again: 0, doneAt: [] };
    this.#byMark.set(mark, equal);
    const other = this.#effects.find((each) => each.mark !== mark);
    const done = equal.doneAt.findLast((each) => each <= at);
    if (effect === "idempotent" && other && done !== undefined && other.at >= done) {
      equal.again += 1;
      equal.doneAt = equal.doneAt.filter((each) => each > at);
    }
    if (effect !== "read") this.#effects = [{ mark, at }, ...(other ? [other] : [])];
    return { nth: equal.count++ || undefined, again: equal.again || undefined };
  }

  succeeded(mark: string, at: number): void {
    this.#byMark.get(mark)?.doneAt.push(at);
  }
}
