import { createParser } from "eventsource-parser";
import type { GatewayEvent, Problem } from "../../schemas.ts";
import type { Api } from "./api.ts";

interface Reading {
  cursor: string | undefined;
  signal: AbortSignal;
  /** Called for each piece that arrives, with no events for a keep-alive. */
  onEvents(events: GatewayEvent[]): void;
}

/** Three of the gateway's keep-alives. A connection that died in a tunnel or in sleep never says so. */
const SILENCE_MS = 45_000;

/**
 * Reads server-sent events with `fetch`, because an EventSource cannot put a token in a header. It resolves if the
 * stream goes silent, and otherwise rejects with the reason for its end.
 */
export async function readStream(api: Api, path: string, { cursor, signal, onEvents }: Reading): Promise<void> {
  const silence = new AbortController();
  const watch = (): number => setTimeout(() => silence.abort(), SILENCE_MS);
  let timer = watch();
  const events: GatewayEvent[] = [];
  let end: Problem | undefined;
  const parser = createParser({
    onEvent({ event, data }) {
      if (event === "end") end = JSON.parse(data);
      else events.push(JSON.parse(data));
    },
  });
  try {
    const { body } = await api.fetch(path, {
      headers: { accept: "text/event-stream", ...(cursor && { "last-event-id": cursor }) },
      signal: AbortSignal.any([signal, silence.signal]),
    });
    const reader = body?.pipeThrough(new TextDecoderStream()).getReader();
    while (!end) {
      const text = (await reader?.read())?.value;
      if (text === undefined) throw new Error("The stream was cut.");
      clearTimeout(timer);
      timer = watch();
      parser.feed(text);
      onEvents(events.splice(0));
    }
    throw api.refused(end);
  } catch (error) {
    if (!silence.signal.aborted) throw error;
  } finally {
    clearTimeout(timer);
    silence.abort();
  }
}
