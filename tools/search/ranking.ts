// Ranks tools for a query by BM25, over their names, descriptions and parameters.
import { createHash } from "node:crypto";
import { setImmediate as pause } from "node:timers/promises";
import { LRUCache } from "lru-cache";
import MiniSearch from "minisearch";
import { isJsonObject, type Json } from "../../core/base/json.ts";
import type { PromptTool } from "../../core/define/model.ts";
import { relatedTo } from "./related.ts";
import { isRough, termsOf } from "./words.ts";

export interface Searchable extends PromptTool {
  /** The MCP server that has it. */
  server?: string;
}

/** Gives the names of the tools that match, best first. */
export type Ranking = (query: string) => string[];

/** How many times the words of each part count. Those of the parameters count once. */
const WEIGHTS = { name: 4, description: 2 };
const BM25 = { k: 3, b: 0.75, d: 0 };
/** What a match counts for if it is on a piece of a word, or on a word that is only related to the query's. */
const SHARES = { rough: 0.5, related: 0.6 };
const MOST = { partLength: 4000, queryLength: 2000, matches: 3000 };
const INDEXED_AT_ONCE = 50;

/** By content, since a function or an MCP server gives equal tools as new objects. The size is a count of tools. */
const rankings = new LRUCache<string, Promise<Ranking>>({ maxSize: 40_000 });

export function rankingOf(tools: readonly Searchable[]): Promise<Ranking> {
  const content = JSON.stringify(
    tools.map(({ name, description, schema, server }) => [name, description, schema, server]),
  );
  const key = createHash("sha256").update(content).digest("hex");
  const ranking = rankings.get(key) ?? index(tools);
  rankings.set(key, ranking, { size: tools.length + 1 });
  return ranking;
}

async function index(tools: readonly Searchable[]): Promise<Ranking> {
  const search = new MiniSearch<{ id: string; terms: string }>({
    fields: ["terms"],
    tokenize: (terms) => terms.split(" "),
    processTerm: (term) => term,
  });
  const toolsWith = new Map<string, number>();
  for (const [count, tool] of tools.entries()) {
    if (count % INDEXED_AT_ONCE === 0) await pause();
    const terms = termsOfTool(tool);
    for (const term of new Set(terms)) toolsWith.set(term, (toolsWith.get(term) ?? 0) + 1);
    search.add({ id: tool.name, terms: terms.join(" ") });
  }
  return (whole) => {
    const query = whole.slice(0, MOST.queryLength).trim();
    const own = new Set(termsOf(query));
    const terms = rarest([...new Set([...own, ...termsOf(relatedTo(query))])], toolsWith);
    const boostTerm = (term: string): number =>
      (isRough(term) ? SHARES.rough : 1) * (own.has(term) ? 1 : SHARES.related);
    const ranked = search
      .search(terms.join(" "), { bm25: BM25, boostTerm })
      // MiniSearch multiplies a score by the number of terms that match, which favours long descriptions.
      .map(({ id, score, queryTerms }) => ({ name: id as string, score: score / queryTerms.length }))
      .sort((a, b) => b.score - a.score);
    // A plain word among others, such as "search", need not mean the tool of that name.
    const names = query.split(/[\s,]+/).filter((word) => word === query || /[_.-]|\p{Ll}\p{Lu}/u.test(word));
    return [...new Set([...names.filter((name) => search.has(name)), ...ranked.map(({ name }) => name)])];
  };
}

/** A search takes time for each tool that each term matches, and the commonest terms say least, so those are left out. */
function rarest(terms: readonly string[], toolsWith: ReadonlyMap<string, number>): string[] {
  const countOf = (term: string): number => toolsWith.get(term) ?? 0;
  const known = terms.filter((term) => toolsWith.has(term)).sort((a, b) => countOf(a) - countOf(b));
  let matches = 0;
  return known.filter((term, index) => {
    matches += countOf(term);
    return index === 0 || matches <= MOST.matches;
  });
}

function termsOfTool({ name, description, schema, server = "" }: Searchable): string[] {
  const weighted = (text: string, times: number): string[] =>
    Array<string[]>(times)
      .fill(termsOf(text.slice(0, MOST.partLength)))
      .flat();
  return [
    ...weighted(name, WEIGHTS.name),
    ...weighted(description, WEIGHTS.description),
    ...weighted([server, ...textsIn(schema)].join(" "), 1),
  ];
}

/** The names, descriptions and choices of a schema's parameters, at any depth. */
function textsIn(node: Json | undefined): string[] {
  if (Array.isArray(node)) return node.flatMap(textsIn);
  if (!isJsonObject(node)) return [];
  const names = isJsonObject(node.properties) ? Object.keys(node.properties) : [];
  const own = [node.description, node.enum].flat().filter((text) => typeof text === "string");
  return [...names, ...own, ...Object.values(node).flatMap(textsIn)];
}
