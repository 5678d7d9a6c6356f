import type { ProposedCall } from "../../../core/define/model.ts";

/** A parsing step that pauses whenever it needs text that has not arrived, so chunking cannot change its result. */
export type Parser<T> = Generator<void, T, void>;

/**
 * - `markup`: think tags and leaked end tokens.
 * - `invented`: the start of a result that the model wrote itself.
 * - `unread`: what follows an invented result or a broken call.
 * - `late_think_end`: a closing think tag with no opening one, which makes all before it reasoning.
 */
export type SegmentKind = "text" | "reasoning" | "markup" | "calls" | "invented" | "unread" | "late_think_end";

/** A stretch of the reply. Segments, joined, are the reply. */
export interface Segment {
  kind: SegmentKind;
  text: string;
  calls: ProposedCall[];
}

/** A cursor over a reply that is still arriving. Text is held back until `settle` says what it is. */
export class Source {
  at = 0;
  /** A reader asked for more than the reply holds. */
  ranOut = false;
  // An array, because reading from a string that grows by `+=` copies all of it each time.
  readonly #units: string[] = [];
  #ended = false;
  #settled = 0;
  #spans: { kind: SegmentKind; from: number; to: number; calls: ProposedCall[] }[] = [];

  append(chunk: string): void {
    for (let i = 0; i < chunk.length; i++) this.#units.push(chunk.charAt(i));
  }

  end(): void {
    this.#ended = true;
  }

  /** Empty at the end of the reply. */
  *peek(offset = 0): Parser<string> {
    while (this.at + offset >= this.#units.length && !this.#ended) yield;
    this.ranOut ||= this.at + offset >= this.#units.length;
    return this.#units[this.at + offset] ?? "";
  }

  /** The first of `options` to appear in full at the cursor. It waits only while one of them still could. */
  *sees(...options: readonly string[]): Parser<string | undefined> {
    let left = options;
    for (let offset = 0; left.length > 0; offset++) {
      const unit = yield* this.peek(offset);
      left = left.filter((option) => option[offset] === unit);
      const whole = left.find((option) => option.length === offset + 1);
      if (whole) return whole;
    }
    return undefined;
  }

  *eat(...options: readonly string[]): Parser<string | undefined> {
    const seen = yield* this.sees(...options);
    this.at += seen?.length ?? 0;
    return seen;
  }

  *eatWhile(unit: RegExp, limit = Infinity): Parser<string> {
    const from = this.at;
    while (this.at - from < limit && unit.test(yield* this.peek())) this.at++;
    return this.slice(from);
  }

  /** Runs `read`, then puts the cursor back. */
  *ahead<T>(read: Parser<T>): Parser<T> {
    const from = this.at;
    const value = yield* read;
    this.at = from;
    return value;
  }

  slice(from: number, to = this.at): string {
    return this.#units.slice(Math.max(0, from), to).join("");
  }

  /** Names everything between the last settled position and the cursor. */
  settle(kind: SegmentKind, calls: ProposedCall[] = []): void {
    const last = this.#spans.at(-1);
    if (last?.kind === kind && kind !== "calls") last.to = this.at;
    else this.#spans.push({ kind, from: this.#settled, to: this.at, calls });
    this.#settled = this.at;
  }

  pass(kind: SegmentKind, length = 1): void {
    this.at += length;
    this.settle(kind);
  }

  /** What was settled since the last drain. */
  drain(): Segment[] {
    return this.#spans.splice(0).map(({ kind, from, to, calls }) => ({ kind, text: this.slice(from, to), calls }));
  }
}
