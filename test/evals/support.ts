import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { defineTool, type Generation, type Model, type Prompt } from "outlast";
import { z } from "zod";

export type Said = string | [tool: string, input: unknown][];

/** A model in this process, which costs far less CPU than one behind the mock. */
export function scripted(id: string, reply: (prompt: Prompt) => Said | Promise<Said>): Model {
  const generate = async (prompt: Prompt): Promise<Generation> => {
    const said = await reply(prompt);
    const parts: Generation["parts"] =
      typeof said === "string"
        ? [{ type: "text", text: said }]
        : said.map(([tool, input]) => ({ type: "call", tool, arguments: JSON.stringify(input) }));
    return {
      parts,
      stop: "end",
      usage: { inputTokens: 90, outputTokens: 10, cacheReadTokens: 0, cacheWriteTokens: 0 },
    };
  };
  const retry = { attempts: 2, delay: "1ms" } as const;
  return { provider: "scripted", id, options: { price: { input: 10, output: 100 }, retry }, generate };
}

/** The user's newest words. */
export function asked({ messages }: Prompt): string {
  const texts = messages.flatMap(({ role, parts }) =>
    parts.flatMap((part) => (role === "user" && part.type === "text" && !part.aside ? part.text : [])),
  );
  return texts.at(-1) ?? "";
}

/** The results that the model has just been given. */
export function results({ messages }: Prompt): any[] {
  return messages.at(-1)!.parts.flatMap((part) => (part.type === "result" ? [part.content] : []));
}

export function fileIn(folder: string, name: string, content: string | Uint8Array): string {
  writeFileSync(join(folder, name), content);
  return join(folder, name);
}

export function shopTools(ran: string[] = []) {
  const input = z.object({ order: z.string() });
  return {
    look_up: defineTool({
      description: "Look an order up.",
      input,
      effect: "read",
      run: ({ order }) => ran.push(`look_up ${order}`) && { state: "shipped" },
    }),
    refund: defineTool({
      description: "Refund an order.",
      input: input.extend({ notify: z.boolean().optional(), to: z.enum(["card", "credit"]).optional() }),
      effect: "once",
      run: ({ order }) => ran.push(`refund ${order}`) && { state: "refunded" },
    }),
  };
}

/** Looks up or refunds the order in the message, and says what came of it. */
export function competent(prompt: Prompt): Said {
  const [result] = results(prompt);
  if (result) return `It is ${result.state}.`;
  const order = /\b[A-Z]\d+/.exec(asked(prompt))?.[0];
  return order ? [[/refund/i.test(asked(prompt)) ? "refund" : "look_up", { order }]] : "Hello.";
}
