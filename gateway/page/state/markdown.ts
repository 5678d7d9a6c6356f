// Markdown's tokens, as GitHub reads it, but for text that has no spaces between its words.
import { Marked, type Token, Tokenizer, type TokenizerObject } from "marked";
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

const marked = new Marked({ gfm: true, breaks: true }, markedCjkFriendly(), { tokenizer });

export function tokensOf(text: string): Token[] {
  return marked.lexer(text);
}

const WIDE = new RegExp(`${CJK}|[\\uff01-\\uff60]`, "gu");
const SHORT_CELL_COLUMNS = 20;

/** Whether a table's cell is short enough to stay on one line. */
export function isShortCell(text: string): boolean {
  return text.replace(/[*_`~]/g, "").replace(WIDE, "..").length <= SHORT_CELL_COLUMNS;
}
