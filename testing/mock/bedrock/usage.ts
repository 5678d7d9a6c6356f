import { createHash } from "node:crypto";
import { LRUCache } from "lru-cache";
import { FILE_TOKENS, tokensOf } from "../content.ts";
import type { MockUsage } from "../types.ts";
import type { Family } from "./families.ts";
import { filesIn } from "./prompt.ts";
import type { Block, Converse } from "./shape.ts";

type InputUsage = Omit<MockUsage, "outputTokens">;

/** The request up to and including one block. */
interface Prefix {
  /** The block, with what marks its place. */
  text: string;
  tokens: number;
  cachePoint?: Block["cachePoint"];
}

/** How many blocks before a cache point are searched for an earlier request's. */
const LOOKBACK = 20;
const TTL_MS = { "5m": 300_000, "1h": 3_600_000 };

/** In the order that the cache reads a request: tools, system, messages. */
export function prefixesOf({ toolConfig, system = [], messages }: Converse): Prefix[] {
  const lists = [{ role: "tools", content: toolConfig?.tools ?? [] }, { role: "system", content: system }, ...messages];
  const prefixes: Prefix[] = [];
  for (const { role, content } of lists) {
    for (const block of content as Block[]) {
      const last = prefixes.at(-1);
      if (block.cachePoint && last) last.cachePoint = block.cachePoint;
      if (block.cachePoint) continue;
      const text = textOf(block);
      const tokens = (last?.tokens ?? 0) + tokensOf(text) + fileCorrection(block);
      prefixes.push({ text: `\0${role}\0${text}`, tokens });
    }
  }
  return prefixes;
}

export function tokensIn(prefixes: Prefix[]): number {
  return prefixes.at(-1)?.tokens ?? 0;
}

/** Text is taken as it is, because escaping it again would be most of the cost of a long request. */
function textOf(block: Block): string {
  if (!block.toolResult) return block.text ?? JSON.stringify(block);
  const { content, ...rest } = block.toolResult;
  return [JSON.stringify(rest), ...content.map(textOf)].join("\0");
}

/** A file counts for its content, not for its base64. */
function fileCorrection(block: Block): number {
  return filesIn(block).reduce((sum, { format = "txt", source: { bytes } }) => {
    if (bytes === undefined) return sum;
    const encoded = Math.floor(bytes.length / 4);
    return sum - encoded + (["txt", "md", "csv", "html"].includes(format) ? Math.ceil(encoded * 0.75) : FILE_TOKENS);
  }, 0);
}

export class PromptCache {
  readonly #written = new LRUCache<string, true>({ max: 50_000, ttl: TTL_MS["5m"], updateAgeOnGet: true });

  /** Reads the longest prefix that was written before, byte for byte, and writes one at each cache point. */
  charge(prefixes: Prefix[], { id, cacheMinimum = 0 }: Family): InputUsage {
    const points = prefixes.flatMap(({ cachePoint, tokens }, at) => (cachePoint && tokens >= cacheMinimum ? at : []));
    const covered = prefixes.slice(0, (points.at(-1) ?? -1) + 1);
    const hash = createHash("sha1").update(id);
    let read = 0;
    for (const [at, { text, tokens, cachePoint }] of covered.entries()) {
      hash.update(text);
      if (!points.some((point) => at <= point && at >= point - LOOKBACK)) continue;
      const key = hash.copy().digest("base64");
      if (this.#written.get(key)) read = tokens;
      if (points.includes(at)) this.#written.set(key, true, { ttl: TTL_MS[cachePoint?.ttl ?? "5m"] });
    }
    return {
      inputTokens: tokensIn(prefixes) - tokensIn(covered),
      cacheReadTokens: read,
      cacheWriteTokens: tokensIn(covered) - read,
    };
  }
}

export function wireUsage(usage: MockUsage, family: Family): object {
  const { inputTokens, outputTokens, cacheReadTokens: read, cacheWriteTokens: write } = usage;
  const totals = { inputTokens, outputTokens, totalTokens: inputTokens + outputTokens + read + write };
  if (family.cacheMinimum === undefined && read + write === 0) return totals;
  return {
    cacheReadInputTokenCount: read,
    cacheReadInputTokens: read,
    cacheWriteInputTokenCount: write,
    cacheWriteInputTokens: write,
    serverToolUsage: {},
    ...totals,
  };
}
