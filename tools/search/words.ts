// How the text of a tool, and of a query, becomes the terms that are compared.
import { stemmer } from "stemmer";

/** Scripts whose words have no spaces between them, or carry their particles. Pairs of characters stand in for words. */
const UNSPACED =
  /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}ー\p{sc=Hangul}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}]+/gu;
const HAN = /\p{sc=Han}/u;
const WORD = /[\p{L}\p{M}\p{N}]+/gu;
/** Between the parts of `getHTTPStatus2`. */
const JOINT = /(?<=\p{Ll})(?=\p{Lu})|(?<=\p{Lu})(?=\p{Lu}\p{Ll}{2})|(?<=\p{L})(?=\p{N})|(?<=\p{N})(?=\p{L})/u;
const ACCENT = /[\u0300-\u036f]/g;
const START_LENGTH = 4;
const ROUGH = "*";

/** A question is full of these, and a description has so few that they would count as rare. */
const FILLERS = new Set(
  `a about an and any are as at be been but by can could did do does for from had has have how i if in into is it its
  like ll me my need of on or our please re s should so some t than that the their them then there these they this those
  to us ve want was we were what when where which who will with would you your`.split(/\s+/),
);

export function termsOf(text: string): string[] {
  const plain = text.normalize("NFKC");
  const words = plain.replace(UNSPACED, " ").match(WORD) ?? [];
  return [...words.flatMap(partsOf).flatMap(formsOf), ...(plain.match(UNSPACED) ?? []).flatMap(pairsOf)];
}

/** Whether a term is only a piece of a word, so that a match on it says less. */
export function isRough(term: string): boolean {
  return term.endsWith(ROUGH);
}

/** The whole word stays too, so that `github` finds `GitHub`. */
function partsOf(word: string): string[] {
  const parts = word.split(JOINT);
  return parts.length > 1 ? [...parts, word] : parts;
}

/** The stemmer knows only English. A word's start joins its forms in other languages, and its abbreviations. */
function formsOf(word: string): string[] {
  const folded = word.toLowerCase().normalize("NFD").replace(ACCENT, "");
  if (FILLERS.has(folded)) return [];
  const stem = stemmer(folded);
  return stem.length >= START_LENGTH && !/\d/.test(stem) ? [stem, stem.slice(0, START_LENGTH) + ROUGH] : [stem];
}

/** A Han character has a meaning of its own, so it is a term too. */
function pairsOf(run: string): string[] {
  const characters = [...run];
  const pairs = characters.slice(1).map((character, index) => characters[index] + character);
  const singles = characters.filter((character) => characters.length === 1 || HAN.test(character));
  return [...pairs, ...singles.map((character) => character + ROUGH)];
}
