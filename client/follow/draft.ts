import type { Frame } from "../../core/wire/model.ts";

type Piece = Frame["text"];

/** The reply that is being written, put together from frames that may repeat, overlap or go missing. */
export class Draft {
  readonly origin: Omit<Frame, "text" | "reasoning">;
  readonly text = new TextBuffer();
  readonly reasoning = new TextBuffer();

  /** The draft after `frame`: a newer attempt starts afresh, and an older one is ignored. */
  static with(draft: Draft | undefined, frame: Frame): Draft {
    const age = draft ? compare(draft.origin, frame) : -1;
    const current = draft && age >= 0 ? draft : new Draft(frame);
    if (age > 0) return current;
    current.text.add(frame.text);
    current.reasoning.add(frame.reasoning);
    return current;
  }

  private constructor(origin: Draft["origin"]) {
    this.origin = origin;
  }

  get hasGap(): boolean {
    return this.text.hasGap || this.reasoning.hasGap;
  }
}

class TextBuffer {
  /** Everything from the start, with no gap in it. */
  known = "";
  #ahead: Piece | undefined;

  get hasGap(): boolean {
    return this.#ahead !== undefined;
  }

  add(piece: Piece): void {
    const known = joined([0, this.known], piece);
    if (known) this.known = known[1];
    else this.#ahead = (this.#ahead && joined(this.#ahead, piece)) ?? piece;
    const filled = this.#ahead && joined([0, this.known], this.#ahead);
    if (!filled) return;
    this.known = filled[1];
    this.#ahead = undefined;
  }
}

/** The two pieces as one, or undefined if there is a gap between them. */
function joined(a: Piece, b: Piece): Piece | undefined {
  const [[start, first], [offset, second]] = a[0] <= b[0] ? [a, b] : [b, a];
  const overlap = start + first.length - offset;
  return overlap < 0 ? undefined : [start, first + second.slice(overlap)];
}

function compare(a: Draft["origin"], b: Draft["origin"]): number {
  return a.at - b.at || a.round - b.round || a.attempt - b.attempt;
}
