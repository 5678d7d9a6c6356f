// Markdown's tokens, as GitHub reads it, but for text that has no spaces between its words.
import { Lexer, Marked, type Token, Tokenizer, type TokenizerExtension, type TokenizerObject } from "marked";
import markedCjkFriendly from "marked-cjk-friendly";

const CJK = String.raw`[\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{scx=Hangul}\p{scx=Thai}]`;

/**
 * Where a bare address ends and the sentence goes on: at punctuation or a symbol outside ASCII, bar two that titles
 * have; at を, which is in no word; or where an ASCII address runs straight into such text.
 */
const END_OF_ADDRESS = [
  /(?![\0-\x7f・–])[\p{P}\p{S}\u200b]|を/u,
  new RegExp(String.raw`(?<=^[\0-\x7f]*[\w,.;:!)])${CJK}`, "u"),
];

const tokenizer: TokenizerObject = {
  url(source) {
    const whole = Tokenizer.prototype.url.call(this, source);
    const ends = END_OF_ADDRESS.map((end) => whole?.raw.search(end) ?? -1).filter((at) => at >= 0);
    return ends.length === 0 ? whole : Tokenizer.prototype.url.call(this, source.slice(0, Math.min(...ends)));
  },
  // One tilde marks a range or an estimate, as in "3~5日、10~20人". False leaves the decision to the next tokenizer.
  del: (source) => (source.startsWith("~~") ? false : undefined),
};

/** Up to this length, no text is slow to parse. */
const SHORT_TEXT = 2000;

/** Some texts take the parser minutes, or make millions of elements. Prose stays far below these limits. */
const MOST = { ms: 500, steps: 60_000, lines: 10_000, paragraphLength: 10_000 };

class LimitedLexer extends Lexer {
  deadline = Infinity;
  #steps = 0;

  step(): undefined {
    if (++this.#steps > MOST.steps || performance.now() > this.deadline) throw new RangeError("Too much Markdown.");
  }

  /** Every cell of a table comes through here, even those that a short row leaves out. */
  override inline(source: string, tokens?: Token[]): Token[] {
    this.step();
    return super.inline(source, tokens);
  }

  /** No deadline can interrupt a regular expression, so a very long paragraph meets none. */
  override inlineTokens(source: string, tokens: Token[] = []): Token[] {
    if (source.length <= MOST.paragraphLength) return super.inlineTokens(source, tokens);
    tokens.push({ type: "verbatim", raw: source });
    return tokens;
  }
}

/** The parser offers every token to its extensions first. These take none, and only count. */
const extensions = (["block", "inline"] as const).map(
  (level): TokenizerExtension => ({
    name: level,
    level,
    tokenizer() {
      return (this.lexer as LimitedLexer).step();
    },
  }),
);

const { defaults } = new Marked({ gfm: true, breaks: true }, markedCjkFriendly(), { tokenizer, extensions });

/** Undefined if the text is too much for the parser. */
export function tokensOf(text: string): Token[] | undefined {
  // The parser reads a list's item in one step, in a time that grows with the square of its lines.
  if (text.split(/\r\n?|\n/, MOST.lines + 1).length > MOST.lines) return undefined;
  const lexer = new LimitedLexer(defaults);
  if (text.length > SHORT_TEXT) lexer.deadline = performance.now() + MOST.ms;
  try {
    return lexer.lex(text);
  } catch {
    return undefined;
  }
}

const WIDE = new RegExp(`${CJK}|[\\uff01-\\uff60]`, "gu");
const SHORT_CELL_COLUMNS = 20;

/** Whether a table's cell is short enough to stay on one line. */
export function isShortCell(text: string): boolean {
  return text.replace(/[*_`~]/g, "").replace(WIDE, "..").length <= SHORT_CELL_COLUMNS;
}
