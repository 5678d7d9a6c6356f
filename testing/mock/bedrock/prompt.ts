import type { Json } from "../../../core/base/json.ts";
import { jsonOrText } from "../exchange.ts";
import type { Prompt } from "../protocol.ts";
import type { MockMessage, MockResult } from "../types.ts";
import type { Block, Converse, Message } from "./shape.ts";

/** `mask` is applied to the text of messages, as a guardrail does before the model reads it. */
export function promptOf(body: Converse, mask: (text: string) => string = String): Prompt {
  const { system = [], toolConfig, inferenceConfig } = body;
  const forced = toolConfig?.toolChoice?.tool;
  return {
    system: textsOf(system).join("\n"),
    tools: toolConfig?.tools.flatMap((tool) => tool.toolSpec?.name ?? []) ?? [],
    toolChoice: forced ? { tool: forced.name } : Object.keys(toolConfig?.toolChoice ?? {})[0],
    maxTokens: inferenceConfig?.maxTokens,
    messages: body.messages.map((message) => messageOf(message, mask)),
  };
}

export function textsOf(blocks: Block[]): string[] {
  return blocks.flatMap((block) => block.text ?? block.guardContent?.text?.text ?? []);
}

export function filesIn(block: Block): NonNullable<Block["image" | "document" | "video"]>[] {
  return (block.toolResult?.content ?? [block]).flatMap((part) => part.image ?? part.document ?? part.video ?? []);
}

function messageOf({ role, content }: Message, mask: (text: string) => string): MockMessage {
  return {
    role,
    texts: textsOf(content).map((text) => mask(text)),
    calls: content.flatMap(({ toolUse: use }) => (use ? { id: use.toolUseId, tool: use.name, input: use.input } : [])),
    results: content.flatMap(({ toolResult }) => (toolResult ? resultOf(toolResult) : [])),
    files: content.flatMap(filesIn).map((file) => ({
      format: file.format ?? "txt",
      ...("name" in file && { name: file.name }),
      bytes:
        "text" in file.source ? Buffer.from(file.source.text ?? "") : Buffer.from(file.source.bytes ?? "", "base64"),
    })),
  };
}

function resultOf({ toolUseId, status, content }: NonNullable<Block["toolResult"]>): MockResult {
  const values = content.flatMap<Json>(({ json, text }) => (text === undefined ? (json ?? []) : [jsonOrText(text)]));
  const [only = ""] = values;
  return { id: toolUseId, isError: status === "error", content: values.length > 1 ? values : only };
}
