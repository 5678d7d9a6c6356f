import type { Generate, Generation, Prompt, PromptTool, ProposedCall } from "../../../core/define/model.ts";
import { NO_USAGE } from "../../../core/journal/usage.ts";
import { withPromptedTools } from "../../../models/prompted/prompted-tools.ts";

const tool = (name: string, properties: Record<string, any>, required: string[] = []): PromptTool => ({
  name,
  description: `The ${name} tool.`,
  schema: { type: "object", properties, required },
});

export const TOOLS = [
  tool("refund", { order: { type: "string" }, cents: { type: "integer" } }, ["order"]),
  tool("balance", {}),
  tool("save", { text: { type: "string" }, data: { type: "object" }, due: { type: ["string", "null"] } }),
];

export const REFUND = '{"name": "refund", "arguments": {"order": "A1"}}';
export const BALANCE = '{"name": "balance", "arguments": {}}';

export const fenced = (body: string, label = "tool_call"): string => `\`\`\`${label}\n${body}\n\`\`\``;

export function promptWith(changes: Partial<Prompt> = {}): Prompt {
  const messages: Prompt["messages"] = [{ role: "user", parts: [{ type: "text", text: "Hello" }] }];
  return { system: "Be brief.", messages, tools: TOOLS, toolChoice: "auto", ...changes };
}

export interface Reply extends Generation {
  text: string;
  reasoning: string;
  calls: ProposedCall[];
  streamed: { text: string; reasoning: string };
  /** The text that had been streamed when the model's last chunk was in, before its reply ended. */
  early: string;
  sent: Prompt;
  /** The request that asked whether the model meant its calls. */
  question?: Prompt;
}

/** Runs an adapter over a model that streams `written`, one character at a time unless it is given in chunks. */
export async function replyTo(
  written: string | string[],
  options: {
    prompt?: Partial<Prompt>;
    generation?: Partial<Generation>;
    adapter?: (inner: Generate) => Generate;
    /** What the model says if it is asked whether it meant its calls. */
    intent?: string;
  } = {},
): Promise<Reply> {
  const chunks = typeof written === "string" ? written.split("") : written;
  const streamed = { text: "", reasoning: "" };
  let seen!: Pick<Reply, "early" | "sent" | "question">;
  const generate = (options.adapter ?? withPromptedTools)(async (sent, { onDelta }) => {
    if (seen) {
      seen.question = sent;
      return { parts: [{ type: "text", text: options.intent ?? "RUN" }], stop: "end", usage: NO_USAGE };
    }
    for (const chunk of chunks) onDelta("text", chunk);
    seen = { sent, early: streamed.text };
    return { parts: [{ type: "text", text: chunks.join("") }], stop: "end", usage: NO_USAGE, ...options.generation };
  });
  const generation = await generate(promptWith(options.prompt), {
    signal: new AbortController().signal,
    onAlive() {},
    onDelta(kind, text) {
      streamed[kind] += text;
    },
  });
  const joined = (type: string): string =>
    generation.parts.map((part) => (part.type === type && "text" in part ? part.text : "")).join("");
  const calls = generation.parts.filter((part) => part.type === "call");
  return { ...generation, ...seen, text: joined("text"), reasoning: joined("reasoning"), calls, streamed };
}

/** The calls that could run: whole, and with a JSON object for arguments. */
export function runnable({ calls }: Reply): [string, unknown][] {
  return calls.flatMap((call): [string, unknown][] => {
    try {
      return call.cutOff ? [] : [[call.tool, JSON.parse(call.arguments || "{}")]];
    } catch {
      return [];
    }
  });
}
