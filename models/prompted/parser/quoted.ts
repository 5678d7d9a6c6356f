import type { Parser, SegmentKind, Source } from "./source.ts";

const ABOUT_A_CALL =
  /^\W*(for example|for instance|example|e\.g\.)\W*$|\b(example|sample) (of )?(an? )?(\w+ )?call\b|\b(calls?|syntax)\b.*\b(looks? like|(is|are|be) written)\b/i;
const ABOUT_AN_EXAMPLE = /\b(examples?|for instance|e\.g|looks? like|would|could|syntax)\b|例えば/i;
const INTENT = /\b(let me|let's|I['’]ll|I will|I['’]m going to)\b(?! (show|give))/i;

/** Whether the sentence before `at` presents what follows as an example. A marked call needs plainer words. */
export function isIntroducedAsExample(source: Source, at: number, isExplicit: boolean): boolean {
  const before = source.slice(at - 200, at).trimEnd();
  const sentence = before.split(/\n|(?<!e\.g)[.!?] /).at(-1) ?? "";
  if (!/[:：]\**$/.test(sentence) || INTENT.test(sentence)) return false;
  return ABOUT_A_CALL.test(sentence) || (!isExplicit && ABOUT_AN_EXAMPLE.test(sentence));
}

/** A code block's body and its closing fence. */
export function* passCodeBlock(source: Source, fence: string): Parser<void> {
  while (yield* source.peek()) {
    yield* passWhile(source, /[ \t]/);
    const run = yield* passWhile(source, fence.startsWith("`") ? /`/ : /~/);
    yield* passWhile(source, /[ \t\r]/);
    if (run >= fence.length && /^\n?$/.test(yield* source.peek())) return;
    yield* passWhile(source, /[^\n]/);
    if (yield* source.peek()) source.pass("text");
  }
}

/** The rest of an inline code span. A stray backtick quotes no further than its line, or a fence on that line. */
export function* passCodeSpan(source: Source, ticks: number): Parser<void> {
  for (;;) {
    yield* passWhile(source, /[^`\n]/);
    if (ticks < 3 && (yield* source.sees("```tool_call\n", "```tool_call\r"))) return;
    const run = yield* passWhile(source, /`/);
    if (run === 0 || run === ticks) return;
  }
}

/** JSON that is no call, so that nothing in its strings or members is taken for one. */
export function* passJson(source: Source): Parser<void> {
  let depth = 0;
  let inString = false;
  do {
    const unit = yield* source.peek();
    if (!unit || (inString ? unit === "\n" : /[`<]/.test(unit))) return;
    source.pass("text");
    if (unit === '"') inString = !inString;
    else if (inString && unit === "\\" && (yield* source.peek())) source.pass("text");
    else if (unit === "\n" && (yield* source.sees("\n", "[TOOL_CALLS]"))) return;
    else if (!inString) depth += Number("{[".includes(unit)) - Number("}]".includes(unit));
  } while (depth > 0);
}

/** Stops before the first of `tags`, and names it. Undefined if the reply ends first. */
export function* passUntil(source: Source, kind: SegmentKind, tags: string[]): Parser<string | undefined> {
  for (let unit = yield* source.peek(); unit; unit = yield* source.peek()) {
    const tag = tags.some((each) => each[0] === unit) && (yield* source.sees(...tags));
    if (tag) return tag;
    source.pass(kind);
  }
  return undefined;
}

export function* passWhile(source: Source, unit: RegExp): Parser<number> {
  const from = source.at;
  while (unit.test(yield* source.peek())) source.pass("text");
  return source.at - from;
}
