/** Control characters, and the marks that reorder text. */
const UNSEEN = /[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu;
/** What can start a link, an image, HTML, an entity or emphasis inside a line. */
const ACTIVE = /[*~<&\\@]|\]\s*[([:]|:\/\/|www\.|(?<![a-z0-9])_/i;

/** One line that Markdown shows as it is. The timeline prints summaries raw, so harmless text gets no backticks. */
export function inertLine(text: string): string {
  const line = flat(text).replaceAll("`", "'");
  return /^[a-z"]/i.test(line) && !ACTIVE.test(line) ? line : codeSpan(line);
}

/** Its backticks outnumber any run inside, so nothing in the text can close it. */
export function codeSpan(text: string): string {
  const line = flat(text);
  const longest = (line.match(/`+/g) ?? []).reduce((most, { length }) => Math.max(most, length), 0);
  const [ticks, pad] = ["`".repeat(longest + 1), longest > 0 || !line ? " " : ""];
  return `${ticks}${pad}${line}${pad}${ticks}`;
}

function flat(text: string): string {
  return text.replace(/\s+/g, " ").replace(UNSEEN, "").trim();
}
