// Words that a tool's description may have where a query has others.

/** Tools name the same few actions in many ways. */
const SYNONYMS = [
  "get fetch retrieve read show",
  "find search lookup query",
  "create add new make insert",
  "update change modify edit set",
  "delete remove erase",
  "run execute launch start",
  "stop cancel end",
  "send post",
  "buy purchase order",
  "book reserve",
  "calculate compute",
].map((group) => group.split(" "));

/** A query has values, and a description has their kinds. */
const KINDS: [kind: string, value: RegExp][] = [
  [
    "date",
    /\b(when|today|tomorrow|yesterday|\d{4}-\d\d-\d\d|(jan|febr)uary|march|april|june|july|august|(septem|octo|novem|decem)ber)\b/i,
  ],
  ["time", /\b(when|\d\d?:\d\d|\d\d? ?[ap]m)\b/i],
  ["location", /\bwhere\b/i],
  ["currency", /\p{Sc}|\b(dollars?|euros?|yen|usd|eur|gbp|jpy|cny|inr|cad|aud|chf)\b/iu],
  ["url", /\bhttps?:\/\//i],
  ["email", /\w@\w+\.\w/],
];

/** As text, to be searched for with less weight than the query's own. */
export function relatedTo(query: string): string {
  const words = new Set(query.toLowerCase().split(/[^a-z]+/));
  const synonyms = SYNONYMS.filter((group) => group.some((word) => words.has(word)));
  return [...synonyms.flat(), ...KINDS.flatMap(([kind, value]) => (value.test(query) ? kind : []))].join(" ");
}
