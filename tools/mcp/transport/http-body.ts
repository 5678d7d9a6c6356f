import { createParser } from "eventsource-parser";
import { readMessages } from "./messages.ts";

/** A server's answer, with its body passed through `readMessages`. */
export async function withReadMessages(response: Response): Promise<Response> {
  const { ok, status, body } = response;
  if (!ok || !body) return response;
  const headers = new Headers([...response.headers]);
  if (/^\s*text\/event-stream/i.test(headers.get("content-type") ?? "")) {
    const events = body.pipeThrough(new TextDecoderStream()).pipeThrough(eventRewriter());
    return new Response(events.pipeThrough(new TextEncoderStream()), { status, headers });
  }
  const text = await response.text();
  const messages = readMessages(text);
  if (messages.length === 0) return new Response(text, { status, headers });
  headers.set("content-type", "application/json");
  return new Response(JSON.stringify(messages), { status, headers });
}

function eventRewriter(): TransformStream<string, string> {
  let out: TransformStreamDefaultController<string>;
  let hasEnded = false;
  const parser = createParser({
    onRetry: (ms) => out.enqueue(`retry: ${ms}\n`),
    onEvent({ id, event = "message", data }) {
      for (const message of event === "message" ? readMessages(data) : []) {
        out.enqueue(`data: ${JSON.stringify(message)}\n\n`);
      }
      // The SDK resumes a stream after the last id, so an event that may have been cut short must not give its own.
      if (id && !hasEnded) out.enqueue(`id: ${id}\ndata: \n\n`);
    },
  });
  return new TransformStream({
    start(controller) {
      out = controller;
    },
    transform: (text) => parser.feed(text),
    flush() {
      // Some servers leave out the blank line that ends their last event.
      hasEnded = true;
      parser.feed("\n\n");
    },
  });
}
