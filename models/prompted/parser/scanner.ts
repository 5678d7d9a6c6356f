import { type BlockResult, readMarkedBlock, readUnmarkedBlock } from "./blocks.ts";
import { seesCall } from "./calls.ts";
import type { CallParse, Catalogue } from "./catalogue.ts";
import {
  CALL_LABELS,
  CALL_TAGS,
  END_TOKENS,
  PLAIN_LABELS,
  RESULT_LABELS,
  RESULT_LEADS,
  RESULT_TAGS,
  THINK_TAGS,
} from "./markers.ts";
import { isIntroducedAsExample, passCodeBlock, passCodeSpan, passJson, passUntil, passWhile } from "./quoted.ts";
import { type Parser, type Segment, Source } from "./source.ts";

const TAGS = [...CALL_TAGS.keys(), ...THINK_TAGS.keys(), "</think>", ...RESULT_TAGS, ...END_TOKENS];

/** Splits a reply into segments as it arrives. No character is read more than a fixed number of times. */
export class Scanner {
  readonly #source: Source;
  readonly #catalogue: Catalogue;
  readonly #reading = this.#scan();
  #place: "line" | "sentence" | "inside" = "line";
  #indent = 0;
  #hasText = false;
  #hasCalled = false;
  #hasThought = false;
  /** Text before here was already tried as an unmarked call. Trying it again would take quadratic time. */
  #triedUntil = 0;

  constructor(catalogue: Catalogue, source = new Source()) {
    this.#catalogue = catalogue;
    this.#source = source;
  }

  push(chunk: string): Segment[] {
    this.#source.append(chunk);
    this.#reading.next();
    return this.#source.drain();
  }

  end(): Segment[] {
    this.#source.end();
    return this.push("");
  }

  *#scan(): Parser<void> {
    const source = this.#source;
    for (let unit = yield* source.peek(); unit; unit = yield* source.peek()) {
      if (unit === "`" || (unit === "~" && this.#place === "line")) yield* this.#fence(unit);
      else if ((unit === "<" || unit === "[") && (yield* this.#tag())) continue;
      else if (this.#place !== "inside" && /\S/.test(unit) && (yield* this.#opening(unit))) continue;
      else this.#prose(unit);
    }
  }

  #prose(unit: string): void {
    this.#source.pass("text");
    if (unit === "\n") this.#startLine();
    else if (/\s/.test(unit)) this.#indent += unit === "\t" ? 4 : 1;
    else {
      this.#place = ".:!?。：！？".includes(unit) ? "sentence" : "inside";
      this.#hasText = true;
    }
  }

  #startLine(): void {
    this.#place = "line";
    this.#indent = 0;
  }

  /** What may begin a line or a sentence: a quotation, an unmarked call or other JSON. */
  *#opening(unit: string): Parser<boolean> {
    const source = this.#source;
    const isLine = this.#place === "line";
    const isJson = (unit === "{" || unit === "[") && (yield* source.ahead(readJsonOpening(source)));
    if (!isLine && !isJson) return false;
    const isIndentedCode = isLine && this.#indent >= 4 && this.#hasText;
    if (!isIndentedCode && (yield* this.#unmarked(source.at))) return true;
    if (this.#hasCalled && isLine && (isJson || (yield* source.sees(...RESULT_LEADS)))) yield* this.#abandon(true);
    else if (isJson) yield* passJson(source);
    else if (unit === ">") yield* passWhile(source, /[^\n]/);
    else return false;
    if (isJson) this.#place = "inside";
    return true;
  }

  *#fence(unit: string): Parser<void> {
    const source = this.#source;
    const from = source.at;
    const isLine = this.#place === "line";
    const fence = yield* source.eatWhile(unit === "`" ? /`/ : /~/);
    this.#place = "inside";
    if (fence.length >= 3) {
      yield* source.eatWhile(/[ \t]/);
      const label = (yield* source.eatWhile(/[\w+#-]/, 40)).toLowerCase();
      yield* source.eatWhile(/[ \t\r]/);
      const endsLine = /^\n?$/.test(yield* source.peek());
      const parse = this.#parse(true);
      if (CALL_LABELS.includes(label) && !isIntroducedAsExample(source, from, true)) {
        if (endsLine || (yield* seesCall(parse))) {
          return yield* this.#accept(parse, yield* readMarkedBlock(parse, fence));
        }
      }
      const isBlock = endsLine && (isLine || label !== "");
      if (RESULT_LABELS.includes(label) && (isBlock || isLine) && this.#isInvented(from)) {
        return yield* this.#abandon(true);
      }
      if (PLAIN_LABELS.includes(label) && (isLine || label !== "")) {
        if (yield* this.#unmarked(from, fence)) return;
        if (this.#hasCalled && label === "json") return yield* this.#abandon(true);
      }
      source.settle("text");
      // A line such as ```js title="a.js" opens a block too, unless more backticks close it as a span.
      if (isLine) yield* passWhile(source, /[^`\n]/);
      if (isBlock || (isLine && (yield* source.peek()) !== "`")) return yield* passCodeBlock(source, fence);
    }
    source.settle("text");
    if (unit === "`") yield* passCodeSpan(source, fence.length);
  }

  *#tag(): Parser<boolean> {
    const source = this.#source;
    const from = source.at;
    const tag = yield* source.sees(...TAGS);
    if (!tag || (this.#place === "inside" && /["'“‘「]/.test(source.slice(from - 1)))) return false;
    if (CALL_TAGS.has(tag)) return yield* this.#callTag(tag);
    const thinkEnd = THINK_TAGS.get(tag);
    const isMentioned = this.#place === "inside" && source.slice(from - 1) === " " && !this.#hasCalled;
    if (END_TOKENS.includes(tag)) {
      if (!this.#hasCalled && !(yield* source.ahead(readsToEnd(source, tag)))) return false;
      source.pass("markup", tag.length);
      yield* this.#abandon(false);
    } else if (isMentioned && (yield* source.peek(tag.length)) !== "\n") return false;
    else if (thinkEnd) {
      source.pass("markup", tag.length);
      if (yield* passUntil(source, "reasoning", [thinkEnd])) source.pass("markup", thinkEnd.length);
      this.#hasThought = true;
      this.#startLine();
    } else if (tag === "</think>") {
      if (this.#hasThought) return false;
      this.#endLateThought(tag);
    } else if (this.#isInvented(from)) yield* this.#abandon(true);
    else return false;
    return true;
  }

  *#callTag(tag: string): Parser<boolean> {
    const source = this.#source;
    const from = source.at;
    const closer = CALL_TAGS.get(tag);
    if (isIntroducedAsExample(source, from, true)) {
      source.pass("text", tag.length);
      if (closer) yield* passUntil(source, "text", [closer]);
      else yield* passWhile(source, /[^\n]/);
      return true;
    }
    const parse = this.#parse(true);
    const isFunction = tag === "<function=";
    source.at += tag.length;
    const gap = yield* source.eatWhile(/\s/);
    const isMeant = isFunction
      ? this.#place !== "inside" || this.#catalogue.offers(yield* source.eatWhile(/[\w.-]/, 200))
      : (this.#place === "line" && gap !== " ") ||
        (this.#place === "sentence" && !(yield* source.peek())) ||
        (yield* seesCall(parse));
    if (!isMeant || isFunction) source.at = from;
    if (isMeant) yield* this.#accept(parse, yield* readMarkedBlock(parse, closer));
    return isMeant;
  }

  *#unmarked(blockStart: number, fence?: string): Parser<boolean> {
    const source = this.#source;
    const from = source.at;
    if (from < this.#triedUntil) return false;
    const parse = this.#parse(false);
    const outcome = yield* readUnmarkedBlock(parse, fence);
    if (outcome !== "none" && !isIntroducedAsExample(source, blockStart, false)) {
      yield* this.#accept(parse, outcome);
      return true;
    }
    this.#triedUntil = source.at;
    source.at = from;
    return false;
  }

  *#accept({ calls }: CallParse, outcome: BlockResult): Parser<void> {
    this.#source.settle("calls", calls);
    this.#hasCalled = true;
    this.#startLine();
    // Nobody can tell where a broken call ends, so what follows may be the inside of one of its strings.
    if (outcome === "broken") yield* this.#abandon(false);
  }

  /** Reads no more of the reply, unless all of it so far proves to be reasoning. */
  *#abandon(isInvented: boolean): Parser<void> {
    const source = this.#source;
    if (isInvented) source.settle("invented");
    const tag = yield* passUntil(source, "unread", this.#hasThought ? [] : ["<think>", "\n</think>"]);
    if (tag === "\n</think>") this.#endLateThought(tag);
    else yield* passUntil(source, "unread", []);
  }

  #endLateThought(tag: string): void {
    this.#source.pass("late_think_end", tag.length);
    this.#hasThought = true;
    this.#hasCalled = false;
    this.#hasText = false;
    this.#startLine();
  }

  #isInvented(at: number): boolean {
    return this.#hasCalled || !isIntroducedAsExample(this.#source, at, false);
  }

  #parse(isExplicit: boolean): CallParse {
    return { source: this.#source, catalogue: this.#catalogue, isExplicit, calls: [] };
  }
}

function* readJsonOpening(source: Source): Parser<boolean> {
  const bracket = yield* source.eat("{", "[");
  yield* source.eatWhile(/\s/);
  return (yield* source.sees('"', ...(bracket === "[" ? ["{", "["] : []))) !== undefined;
}

function* readsToEnd(source: Source, token: string): Parser<boolean> {
  source.at += token.length;
  yield* source.eatWhile(/\s/);
  return !(yield* source.peek());
}
