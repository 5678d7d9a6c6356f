import type { Generate, GenerateContext, Generation, Prompt } from "../../core/define/model.ts";
import type { Catalogue } from "./parser/catalogue.ts";
import { Scanner } from "./parser/scanner.ts";
import type { Segment } from "./parser/source.ts";

/** Builds a reply from its segments, and streams the part that the user may see. */
export interface Collector {
  add(segment: Segment): void;
  end(): void;
}

/** Runs `generate`, with its text going through the parser and a collector on its way to `context.onDelta`. */
export async function readReply<C extends Collector>(
  generate: Generate,
  options: {
    prompt: Prompt;
    context: GenerateContext;
    catalogue: Catalogue;
    collect(onDelta: GenerateContext["onDelta"]): C;
  },
): Promise<{ generation: Generation; reply: C }> {
  const { prompt, context, catalogue, collect } = options;
  let scanner = new Scanner(catalogue);
  let reply = collect((kind, text) => context.onDelta(kind, text));
  let streamed = "";
  const read = (chunk: string): void => {
    streamed += chunk;
    for (const segment of scanner.push(chunk)) reply.add(segment);
  };
  const generation = await generate(prompt, {
    ...context,
    onDelta: (kind, text) => (kind === "text" ? read(text) : context.onDelta(kind, text)),
  });

  const text = generation.parts.map((part) => (part.type === "text" ? part.text : "")).join("");
  // A guardrail can replace text that was already streamed. Only the final text may propose a call.
  if (!text.startsWith(streamed)) [scanner, reply, streamed] = [new Scanner(catalogue), collect(() => {}), ""];
  read(text.slice(streamed.length));
  for (const segment of scanner.end()) reply.add(segment);
  reply.end();
  return { generation, reply };
}
