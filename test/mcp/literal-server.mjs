// A server on no SDK, which writes each answer to the letter as its script has it. Run as a program, it uses stdio.
import { createInterface } from "node:readline";

const HANDSHAKE =
  '{"protocolVersion":"2025-06-18","capabilities":{"tools":{"listChanged":null},"prompts":null},' +
  '"serverInfo":{"name":"literal"},"instructions":null}';

/**
 * `pages` has a listing's result by its cursor, and `answers` what follows the id in a call's answer, by tool. Any
 * other tool returns the text of its arguments.
 */
export function answerTo(line, { pages, answers, modern }) {
  const { id, method, params } = JSON.parse(line);
  if (id === undefined) return undefined;
  const sent = /"arguments":(.*),"_meta"/.exec(line)?.[1];
  const rest = {
    initialize: modern ? '"error":{"code":-32601,"message":"No."}' : `"result":${HANDSHAKE}`,
    "server/discover":
      '"result":{"resultType":"complete","supportedVersions":["2026-07-28"],"capabilities":{"tools":{}},' +
      '"ttlMs":0,"cacheScope":"private","instructions":null}',
    "tools/list": `"result":${pages[params?.cursor ?? ""]}`,
    "tools/call": answers[params?.name] ?? `"result":${JSON.stringify({ content: [{ type: "text", text: sent }] })}`,
  }[method];
  return `{"jsonrpc":"2.0","id":${JSON.stringify(id)},${rest}}`;
}

if (process.env.LITERAL_SCRIPT) {
  console.log("Listening on stdio.");
  for await (const line of createInterface({ input: process.stdin })) {
    console.log(answerTo(line, JSON.parse(process.env.LITERAL_SCRIPT)) ?? "");
  }
}
