import { createParser } from "eventsource-parser";
import { isDeeperThan, isJsonObject, type JsonObject } from "../../core/base/json.ts";
import { INPUT } from "../../core/base/sizes.ts";
import { type GenerateContext, ModelError } from "../../core/define/model.ts";
import { isJson, jsonSource } from "../replies.ts";

const MAX_CHARACTERS = 64 * 1024 * 1024;
/** Reading to the body's end lets the connection be used again, but not every server ends it. */
const LINGER_MS = 250;

/** How a server shows that its response is over: with `[DONE]`, by sending it as one JSON body, or only by its end. */
export type Closing = "done" | "body" | "end";

/** The JSON objects in a response: one for each event, or the whole body if the server did not stream. */
export async function* chunksOf(
  response: Response,
  context: Pick<GenerateContext, "onAlive">,
  onClose: (how: Closing) => void,
): AsyncGenerator<JsonObject> {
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
      context.onAlive();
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
  if (!isStream && !/^\s*(data|event)?:/.test(whole)) {
    yield parse(whole);
    return onClose("body");
  }
  parser.feed(whole);
  yield* events.splice(0).map(parse);
  // Some servers leave out the blank line after their last event. One that was cut short is dropped.
  parser.feed("\n\n");
  clearTimeout(linger);
  yield* events.filter(isJson).map(parse);
  onClose(linger ? "done" : "end");
}

function parse(text: string): JsonObject {
  let chunk: unknown;
  try {
    chunk = JSON.parse(text);
  } catch {
    // The parser's own message quotes the text, which might echo a key.
  }
  if (isDeeperThan(INPUT.depth, chunk)) {
    throw new ModelError("malformed", `The server's response is nested more than ${INPUT.depth} levels deep.`);
  }
  if (isJsonObject(chunk)) return withArgumentsAsText(chunk, text);
  if (/^\s*</.test(text)) throw new ModelError("rejected", "The server answered with a web page. Check baseURL.");
  throw new ModelError("unavailable", "The server sent something other than a JSON object.");
}

/** Some servers send a call's arguments as an object, whose long numbers the parse has rounded. */
function withArgumentsAsText(chunk: JsonObject, text: string): JsonObject {
  const [choice] = Array.isArray(chunk.choices) ? chunk.choices : [];
  const sourceAt = jsonSource(text);
  for (const key of ["delta", "message"]) {
    const calls = isJsonObject(choice) && isJsonObject(choice[key]) && choice[key].tool_calls;
    for (const [index, call] of (Array.isArray(calls) ? calls : []).entries()) {
      const called = isJsonObject(call) && call.function;
      if (!isJsonObject(called) || typeof (called.arguments ?? "") === "string") continue;
      const written = sourceAt("choices", 0, key, "tool_calls", index, "function", "arguments");
      called.arguments = written ?? JSON.stringify(called.arguments);
    }
  }
  return chunk;
}
