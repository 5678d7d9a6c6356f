import { createParser } from "eventsource-parser";
import { isJsonObject, type JsonObject } from "../../core/json.ts";
import { ModelError } from "../../core/model.ts";

const MAX_CHARACTERS = 64 * 1024 * 1024;
/** Reading to the body's end lets the connection be used again, but not every server ends it. */
const LINGER_MS = 250;

/** The JSON objects in a response: one for each event, or the whole body if the server did not stream. */
export async function* chunksOf(response: Response, onAlive: () => void): AsyncGenerator<JsonObject> {
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  if (!reader) return;
  const cancel = (): void => void reader.cancel().catch(() => {});
  const events: string[] = [];
  let linger: NodeJS.Timeout | undefined;
  const parser = createParser({
    onEvent({ data }) {
      if (data.trim() === "[DONE]") linger ??= setTimeout(cancel, LINGER_MS);
      else if (data.trim() && !linger) events.push(data);
    },
    // Older llama.cpp reports a failure in a field of its own invention.
    onError: ({ field, value }) => field === "error" && events.push(`{"error":${value}}`),
  });

  const isStream = /event-stream/i.test(response.headers.get("content-type") ?? "");
  let [whole, characters] = ["", 0];
  try {
    for (let read = await reader.read(); !read.done; read = await reader.read()) {
      onAlive();
      characters += read.value.length;
      if (characters > MAX_CHARACTERS) throw new ModelError("malformed", "The server's response is over 64 MB.");
      if (isStream) parser.feed(read.value);
      else whole += read.value;
      yield* events.splice(0).map(parse);
    }
  } finally {
    clearTimeout(linger);
    cancel();
  }
  if (/^\s*(data|event)?:/.test(whole)) parser.feed(whole);
  else if (!isStream) events.push(whole);
  yield* events.map(parse);
}

function parse(text: string): JsonObject {
  try {
    const chunk: unknown = JSON.parse(text);
    if (isJsonObject(chunk)) return chunk;
  } catch {
    // The parser's own message quotes the text, which might echo a key.
  }
  if (/^\s*</.test(text)) throw new ModelError("rejected", "The server answered with a web page. Check baseURL.");
  throw new ModelError("unavailable", "The server sent something other than a JSON object.");
}
