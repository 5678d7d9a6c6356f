// Builds the protocol's content. Clients show its text as Markdown.
import type { ContentBlock, SessionUpdate, ToolCallContent } from "@agentclientprotocol/sdk";

export function textBlock(text: string): ContentBlock {
  return { type: "text", text };
}

/** A code block that the text cannot close, so that no link or image in it is live. */
export function fenced(text: string): string {
  const longest = (text.match(/`{3,}/g) ?? []).reduce((most, { length }) => Math.max(most, length), 2);
  const fence = "`".repeat(longest + 1);
  return `${fence}\n${text}\n${fence}`;
}

export function callContent(...blocks: ContentBlock[]): ToolCallContent[] {
  return blocks.map((content) => ({ type: "content", content }));
}

/** Words of ours in the agent's voice, which every client shows. */
export function said(messageId: string, text: string): SessionUpdate {
  return { sessionUpdate: "agent_message_chunk", messageId, content: textBlock(`\n\n${text}`) };
}

/** Passing news, which only some clients show. */
export function notice(title: string, severity: "info" | "warning" = "info"): SessionUpdate {
  return { sessionUpdate: "notice", severity, title };
}
