import { FILE_TOKENS, tokensOf } from "../content.ts";
import { jsonOrText } from "../exchange.ts";
import { BRACKETED_LINE, type Prompt } from "../protocol.ts";
import type { MockMessage } from "../types.ts";
import type { Flavour } from "./flavours.ts";
import type { Chat, Message } from "./shape.ts";

export function promptOf(chat: Chat, { ignores }: Flavour): Prompt {
  const choice = ignores.includes("tool_choice") ? undefined : chat.tool_choice;
  const limit = ignores.includes("max_completion_tokens") ? undefined : chat.max_completion_tokens;
  return {
    system: chat.messages.filter(isSystem).flatMap(textsOf).join("\n"),
    tools: chat.tools?.map((tool) => tool.function.name) ?? [],
    toolChoice: typeof choice === "object" ? { tool: choice.function.name } : choice === "required" ? "any" : choice,
    maxTokens: limit ?? chat.max_tokens ?? undefined,
    messages: messagesOf(chat.messages.filter((message) => !isSystem(message))),
  };
}

export function tokensIn({ tools, messages }: Chat): number {
  return messages.reduce((sum, message) => sum + messageTokens(message), tools ? tokensOf(JSON.stringify(tools)) : 0);
}

/** Drops the oldest messages until the rest fit, as Ollama does. System messages and the last one always stay. */
export function truncated(chat: Chat, window: number): Chat {
  let excess = tokensIn(chat) - window;
  const messages = chat.messages.filter((message, n) => {
    if (excess <= 0 || isSystem(message) || n === chat.messages.length - 1) return true;
    excess -= messageTokens(message);
    return false;
  });
  return { ...chat, messages };
}

/** A step's tool messages, and a user message right after them, become one user message, as on Bedrock. */
function messagesOf(wire: Message[]): MockMessage[] {
  const messages: MockMessage[] = [];
  for (const [n, message] of wire.entries()) {
    const role = message.role === "assistant" ? "assistant" : "user";
    const joined = role === "user" && wire[n - 1]?.role === "tool" ? messages.pop() : undefined;
    const view = joined ?? { role, texts: [], calls: [], results: [], files: [] };
    messages.push(view);
    if (message.role === "tool") {
      view.results.push({ id: message.tool_call_id, isError: false, content: jsonOrText(textsOf(message).join("")) });
      continue;
    }
    view.texts.push(...(role === "user" ? textsOf(message).flatMap(blocksOf) : textsOf(message)));
    view.files.push(...filesOf(message).map(({ url, name }) => fileOf(url, name)));
    for (const { id, function: call } of callsOf(message)) {
      view.calls.push({ id, tool: call.name, input: jsonOrText(call.arguments) });
    }
  }
  return messages;
}

/** Clients join blocks into one string, so a paragraph that is one bracketed line is made a block again. */
function blocksOf(text: string): string[] {
  const blocks: string[] = [];
  let isProse = false;
  for (const paragraph of text.split("\n\n")) {
    const followsProse = isProse;
    isProse = !BRACKETED_LINE.test(paragraph);
    blocks.push(followsProse && isProse ? `${blocks.pop()}\n\n${paragraph}` : paragraph);
  }
  return blocks;
}

function messageTokens(message: Message): number {
  const texts = [...textsOf(message), ...callsOf(message).map(({ function: call }) => call.name + call.arguments)];
  return texts.reduce((sum, text) => sum + tokensOf(text), filesOf(message).length * FILE_TOKENS);
}

function isSystem({ role }: Message): boolean {
  return role === "system" || role === "developer";
}

function textsOf({ content }: Message): string[] {
  if (typeof content === "string") return content ? [content] : [];
  return content?.flatMap((part) => (part.type === "text" ? part.text : [])) ?? [];
}

function callsOf(message: Message): { id: string; function: { name: string; arguments: string } }[] {
  return (message.role === "assistant" && message.tool_calls) || [];
}

function filesOf({ content }: Message): { url: string; name?: string }[] {
  return (Array.isArray(content) ? content : []).flatMap((part) => {
    if (part.type === "file") return { url: part.file.file_data, name: part.file.filename };
    return part.type === "image_url" ? { url: part.image_url.url } : [];
  });
}

function fileOf(url: string, name: string | undefined): MockMessage["files"][number] {
  const [head, format = "url"] = /^data:\w+\/([\w.+-]+);base64,/.exec(url) ?? [];
  const bytes = head ? Buffer.from(url.slice(head.length), "base64") : Buffer.from(url);
  return { format, ...(name !== undefined && { name }), bytes };
}
