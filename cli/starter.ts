const CONFIG = `import { bedrock, defineAgent, defineConfig, defineTool } from "outlast";
import { z } from "zod";
import { scriptedModel } from "./scripted-model.js";

const count_words = defineTool({
  description: "Count the words in a text.",
  input: z.object({ text: z.string() }),
  effect: "read",
  run: ({ text }) => ({ words: text.match(/\\S+/g)?.length ?? 0 }),
});

export const assistant = defineAgent({
  model: process.env.BEDROCK_MODEL ? bedrock(process.env.BEDROCK_MODEL) : scriptedModel,
  instructions: "You are a concise assistant. Use a tool when one fits.",
  tools: { count_words },
});

export default defineConfig({ agents: { assistant } });
`;

const SCRIPTED_MODEL = `import type { Model } from "outlast";

const usage = { inputTokens: 0, outputTokens: 0, cacheReadTokens: 0, cacheWriteTokens: 0 };

/** Stands in for a real model: it passes the message to the first tool, and reports the result. */
export const scriptedModel: Model = {
  provider: "scripted",
  id: "starter",
  options: {},
  async generate({ messages, tools: [tool] }, { onDelta }) {
    const parts = messages.at(-1)?.parts ?? [];
    const result = parts.find((part) => part.type === "result");
    if (tool && !result) {
      const text = parts.filter((part) => part.type === "text").at(-1)?.text ?? "";
      const input = Object.fromEntries(Object.keys(tool.schema.properties ?? {}).map((name) => [name, text]));
      return { parts: [{ type: "call", tool: tool.name, arguments: JSON.stringify(input) }], stop: "end", usage };
    }
    const report = result ? \`The tool returned \${JSON.stringify(result.content)}. \` : "";
    const text = \`\${report}This model is scripted: set BEDROCK_MODEL in .env for a real one.\`;
    onDelta("text", text);
    return { parts: [{ type: "text", text }], stop: "end", usage };
  },
};
`;

const TEST = `import assert from "node:assert/strict";
import { test } from "node:test";
import { testAgent } from "outlast/testing";
import { assistant } from "./outlast.config.js";

test("counts words with its tool", () =>
  testAgent(
    assistant,
    { script: [{ calls: [{ tool: "count_words", input: { text: "one two three" } }] }, "Three words."] },
    async (chat) => {
      const answer = await chat.ask("How many words are in: one two three");

      assert.equal(answer.calls[0]?.status, "ok");
      assert.deepEqual(chat.sent[1]?.results[0]?.content, { words: 3 });
    },
  ));
`;

const ENV = `# Until BEDROCK_MODEL is set, a scripted model answers. Credentials come from AWS's usual places.
# BEDROCK_MODEL=us.anthropic.claude-sonnet-4-5-20250929-v1:0
# AWS_REGION=us-east-1
`;

const TSCONFIG = {
  compilerOptions: {
    target: "es2023",
    module: "nodenext",
    types: ["node"],
    strict: true,
    skipLibCheck: true,
    noEmit: true,
  },
};

/** The files of a new project, by name. */
export function starterFiles(
  dependencies: Record<string, string>,
  devDependencies: Record<string, string>,
): Record<string, string> {
  const json = (value: unknown): string => `${JSON.stringify(value, null, 2)}\n`;
  return {
    "package.json": json({
      private: true,
      type: "module",
      scripts: { dev: "outlast dev", start: "outlast worker", test: "jiti assistant.test.ts", typecheck: "tsc" },
      dependencies,
      devDependencies,
    }),
    "outlast.config.ts": CONFIG,
    "scripted-model.ts": SCRIPTED_MODEL,
    "assistant.test.ts": TEST,
    "tsconfig.json": json(TSCONFIG),
    ".env": ENV,
    ".gitignore": "node_modules\n.env\n.outlast\n",
  };
}
