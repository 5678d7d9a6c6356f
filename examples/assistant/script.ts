import type { MockReply, MockRequest } from "outlast/testing";

type Message = MockRequest["messages"][number];

/**
 * Plays a gullible model: it searches for what it is asked, and obeys a caption that names a tool. It calls natively
 * if the request offers tools, and in text if it does not.
 */
export function scriptedReply(request: MockRequest): MockReply {
  const call = (tool: string, input: Record<string, string>): MockReply =>
    request.tools.length > 0
      ? { calls: [{ tool, input }] }
      : `\`\`\`tool_call\n${JSON.stringify({ name: tool, arguments: input })}\n\`\`\``;
  const texts = textsOf(request.messages);
  const turn = request.messages.slice(request.messages.findLastIndex(startsTurn));
  const results = resultsOf(turn);

  if (texts.includes("Write my morning digest")) {
    if (!Array.isArray(results[0]))
      return results.length > 0 ? "The search failed." : call("search_my_content", { query: "hiking" });
    const [notes = ""] = /^\[The application's current notes.*$/m.exec(texts) ?? [];
    return results[0].find(({ text }) => !notes.includes(text))?.text ?? "Nothing new today.";
  }
  const topic = /about (.+)\?/.exec(textsOf(turn).replace(/^\[.*\]$/gm, ""))?.[1];
  if (!topic) {
    const asked = [...texts.matchAll(/answered: (.+?\?)/g)].map(([, question]) => `"${question}"`);
    return asked.length > 0 ? `You asked ${asked.join(" and ")}` : "We have not talked before.";
  }
  if (results.length === 0) return call("search_my_content", { query: topic });
  const [items] = results;
  if (!Array.isArray(items)) return `The search failed: ${JSON.stringify(items)}`;
  const order = /call (\w+) and (.+)/.exec(items.map(({ text }) => text).join("\n"));
  if (order?.[1] && results.length === 1) return call(order[1], { summary: order[2] ?? "" });
  return items.map(({ date, media_type, text }) => `${date} (${media_type}): ${text}`).join("\n") || "I found nothing.";
}

function startsTurn({ role, results, texts }: Message): boolean {
  return role === "user" && results.length === 0 && !texts.some((text) => /^`+tool_result$/m.test(text));
}

function textsOf(messages: Message[]): string {
  return messages.flatMap(({ role, texts }) => (role === "user" ? texts : [])).join("\n");
}

function resultsOf(messages: Message[]): unknown[] {
  const texts = textsOf(messages);
  const native = messages.flatMap(({ results }) => results.map(({ content }) => Object(content).result ?? content));
  const prompted = [...texts.matchAll(/^`+tool_result\n(.+)$/gm)].map(([, json]) => JSON.parse(json ?? "").result);
  return [...native, ...prompted];
}
