// Two servers answer 200 to a request that the model has read only in part.
import { createHash } from "node:crypto";
import { LRUCache } from "lru-cache";
import { isJsonObject, type Json, type JsonObject } from "../../core/base/json.ts";
import { InferredOverflow, NoToolsError } from "../provider-errors.ts";

/** Prose takes four or five characters a token, and JSON fewer. */
const MOST_CHARACTERS_A_TOKEN = 6.5;
const SHORTEST_CHECKED = 8000;
/** A word that is one token, or nearly, for any model. */
const PADDING = { word: "and ", oldest: 60, newest: 4 };
/** A count that no padding moves is the window's size, unless it is under this. Then the server is not counting. */
const SMALLEST_WINDOW = 512;

interface Counted {
  characters: number;
  tokens: number;
}

/**
 * Ollama drops the oldest messages until the rest fit its window, and the only sign is the count of prompt tokens. A
 * count that looks low is put to the test, since some text does take few tokens.
 */
export class DroppedContext {
  /** The last request of each conversation that was read whole. */
  readonly #last = new LRUCache<string, Counted>({ max: 1000 });

  /** Throws an overflow if messages were dropped. `count` sends a request, and returns its prompt tokens. */
  async check(
    request: JsonObject,
    reported: { tokens: number; fingerprint: string },
    count: (request: JsonObject) => Promise<number>,
  ): Promise<void> {
    const { tokens } = reported;
    const messages = request.messages as JsonObject[];
    const characters = messages.reduce((sum, message) => sum + charactersOf(message), 0);
    const isOllama = reported.fingerprint === "fp_ollama";
    const isLow = characters >= SHORTEST_CHECKED && characters > tokens * MOST_CHARACTERS_A_TOKEN;
    if (tokens === 0 || !(isOllama || isLow)) return;

    const oldest = messages.findIndex(({ role }) => role === "user");
    const key = createHash("sha256")
      .update(JSON.stringify(messages.slice(0, oldest + 1)))
      .digest("hex");
    const last = this.#last.get(key);
    const grewTooLittle =
      last && characters - last.characters > Math.max(0, tokens - last.tokens) * MOST_CHARACTERS_A_TOKEN;
    // Another worker may have sent the last step, and a small loss does not make the count look low.
    const isUnchecked = isOllama && characters >= SHORTEST_CHECKED && messages.some(({ role }) => role === "assistant");
    if (last && characters >= last.characters ? grewTooLittle : isLow || isUnchecked) {
      // The reply is at hand, so a probe that fails does not cost it.
      const counted = await count({ ...request, messages: padded(messages, oldest) }).catch(() => 0);
      if (counted === 0) return;
      if (counted === tokens ? tokens >= SMALLEST_WINDOW : counted - tokens < PADDING.oldest / 2) {
        throw new InferredOverflow(
          "The server dropped the start of the prompt. Set contextWindow to the server's real window, or raise that " +
            "(for Ollama, with OLLAMA_CONTEXT_LENGTH).",
        );
      }
    }
    this.#last.set(key, { characters, tokens });
  }
}

/** A server that reads the oldest message counts all of the padding. One that drops it counts only the newest's. */
function padded(messages: JsonObject[], oldest: number): JsonObject[] {
  return messages.map((message, index) => {
    const words = (index === oldest ? PADDING.oldest : 0) + (index === messages.length - 1 ? PADDING.newest : 0);
    if (words === 0) return message;
    const [text, { content }] = [` ${PADDING.word.repeat(words)}`, message];
    return { ...message, content: Array.isArray(content) ? [...content, { type: "text", text }] : `${content}${text}` };
  });
}

function charactersOf({ content, tool_calls }: JsonObject): number {
  const texts = [content].flat().map((part) => (isJsonObject(part) ? part.text : part));
  const calls = [tool_calls]
    .flat()
    .map((call) => isJsonObject(call) && isJsonObject(call.function) && call.function.arguments);
  return [...texts, ...calls].reduce((sum: number, text) => sum + (typeof text === "string" ? text.length : 0), 0);
}

/** llama.cpp leaves the tools out if the model's chat template has no place for them. Its `/props` says so. */
export class DroppedTools {
  #drops: boolean | undefined;

  /** Throws if the server that sent `fingerprint`, which for llama.cpp is its build, has left the tools out. */
  async check(fingerprint: string, readProps: () => Promise<Json | undefined>): Promise<void> {
    if (!/^b\d+-/.test(fingerprint)) return;
    if (this.#drops === undefined) {
      const props = await readProps();
      const caps = isJsonObject(props) ? props.chat_template_caps : undefined;
      if (props !== undefined) this.#drops = isJsonObject(caps) && caps.supports_tools === false;
    }
    if (this.#drops)
      throw new NoToolsError("The model's chat template has no place for tools, so llama.cpp drops them.");
  }
}
