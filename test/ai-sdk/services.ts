// Small stand-ins for Anthropic, OpenAI's Responses API and Gemini, which refuse what those services refuse.
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";

export type Service = keyof typeof SERVICES;
/** A reply thinks, and then calls `call` or says `text`. With `cut`, its stream closes cleanly before the last event. */
export type Play = { text?: string; call?: string; cut?: true } | { status: number; body: object; headers?: object };
type Reply = Exclude<Play, { status: number }>;

const ARGUMENTS = { city: "Oslo" };
const count = (body: object, text: string): number => JSON.stringify(body).split(text).length - 1;

const SERVICES = {
  anthropic: {
    refusal(body: any) {
      const blocks = body.messages.flatMap(({ content }: any) => content);
      const thinks = body.thinking?.type === "enabled";
      const answered = body.messages.at(-1).content[0].type === "tool_result" && body.messages.at(-2);
      if (blocks.some((block: any) => block.type === "thinking" && block.signature !== "claude-signature"))
        return "Invalid `signature` in `thinking` block";
      if (thinks && answered && answered.content[0].type !== "thinking") return "Expected `thinking`, found `tool_use`";
      if (thinks && /any|tool/.test(body.tool_choice?.type)) return "Thinking may not be enabled with a forced tool";
      if (count(body, '"cache_control"') > 4) return "A maximum of 4 blocks with cache_control may be provided";
      if (body.tools?.some(({ input_schema: root }: any) => root.type !== "object" || root.anyOf))
        return "input_schema does not support anyOf at the top level";
    },
    events({ text, call }: Reply) {
      const block = (index: number, content_block: object, ...deltas: object[]) => [
        { type: "content_block_start", index, content_block },
        ...deltas.map((delta) => ({ type: "content_block_delta", index, delta })),
        { type: "content_block_stop", index },
      ];
      const usage = { input_tokens: 10, cache_read_input_tokens: 90, cache_creation_input_tokens: 0, output_tokens: 1 };
      return [
        { type: "message_start", message: { id: "msg_1", model: "claude", role: "assistant", usage } },
        ...block(
          0,
          { type: "thinking", thinking: "" },
          { type: "thinking_delta", thinking: "Hm." },
          { type: "signature_delta", signature: "claude-signature" },
        ),
        ...(call
          ? block(
              1,
              { type: "tool_use", id: "toolu_1", name: call, input: {} },
              { type: "input_json_delta", partial_json: JSON.stringify(ARGUMENTS) },
            )
          : block(1, { type: "text", text: "" }, { type: "text_delta", text })),
        { type: "message_delta", delta: { stop_reason: call ? "tool_use" : "end_turn" }, usage: { output_tokens: 25 } },
        { type: "message_stop" },
      ];
    },
  },
  openai: {
    refusal({ input, store }: any) {
      const isLost = (item: any) =>
        item.type === "item_reference" || (item.type === "reasoning" && item.encrypted_content !== "gpt-signature");
      if (store === false && input.some(isLost)) return "Items are not persisted when `store` is set to false.";
    },
    events({ text, call }: Reply) {
      const item = (output_index: number, whole: object, ...deltas: object[]) => [
        { type: "response.output_item.added", output_index, item: { ...whole, encrypted_content: null } },
        ...deltas.map((delta) => ({ output_index, ...delta })),
        { type: "response.output_item.done", output_index, item: { ...whole, status: "completed" } },
      ];
      const usage = {
        input_tokens: 100,
        input_tokens_details: { cached_tokens: 90 },
        output_tokens: 25,
        output_tokens_details: { reasoning_tokens: 20 },
      };
      const called = { type: "function_call", id: "fc_1", call_id: "call_1", name: call };
      return [
        { type: "response.created", response: { id: "resp_1", created_at: 1, model: "gpt-5" } },
        ...item(
          0,
          { type: "reasoning", id: "rs_1", encrypted_content: "gpt-signature" },
          { type: "response.reasoning_summary_text.delta", item_id: "rs_1", summary_index: 0, delta: "Hm." },
        ),
        ...(call
          ? item(1, { ...called, arguments: JSON.stringify(ARGUMENTS) })
          : item(
              1,
              { type: "message", id: "msg_1" },
              { type: "response.output_text.delta", item_id: "msg_1", delta: text },
            )),
        { type: "response.completed", response: { usage } },
      ];
    },
  },
  google: {
    refusal({ contents, tools, generationConfig }: any) {
      const calls = contents.flatMap(({ parts }: any) => parts).filter((part: any) => part.functionCall);
      if (
        calls.some((call: any) => !/^(gemini-signature|skip_thought_signature_validator)$/.test(call.thoughtSignature))
      )
        return "Function call is missing a thought_signature";
      if (tools && generationConfig.responseMimeType)
        return "Function calling with a response mime type is unsupported";
    },
    events({ text, call }: Reply) {
      const said = call ? { functionCall: { name: call, args: ARGUMENTS } } : { text };
      const content = (...parts: object[]) => ({ content: { role: "model", parts } });
      const counts = { cachedContentTokenCount: 90, candidatesTokenCount: 5, thoughtsTokenCount: 20 };
      return [
        { candidates: [content({ text: "Hm.", thought: true })] },
        { candidates: [content({ ...said, thoughtSignature: "gemini-signature" })] },
        { candidates: [{ ...content(), finishReason: "STOP" }], usageMetadata: { promptTokenCount: 100, ...counts } },
      ];
    },
  },
};

/** Plays its script in order, and then the last reply for ever. */
export async function startService(service: Service, ...script: Play[]) {
  const { refusal, events } = SERVICES[service];
  const [bodies, refusals]: [any[], string[]] = [[], []];
  const server = createServer(async (request, response) => {
    const body = JSON.parse(Buffer.concat(await request.toArray()).toString());
    bodies.push(body);
    const message = refusal(body);
    if (message) refusals.push(message);
    const play = message ? failing(400, message) : script.length > 1 ? script.shift()! : script[0]!;
    if ("status" in play) {
      response.writeHead(play.status, { "content-type": "application/json", ...play.headers });
      return response.end(JSON.stringify(play.body));
    }
    response.writeHead(200, { "content-type": "text/event-stream" });
    const sent = events(play).slice(0, play.cut && -1);
    response.end(sent.map((event) => `data: ${JSON.stringify(event)}\n\n`).join(""));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const settings = { baseURL: `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`, apiKey: "test" };
  return { settings, bodies, refusals, close: () => void server.close().closeAllConnections() };
}

/** An error in a form that all three providers read. */
export function failing(status: number, message: string, headers?: object): Play {
  return { status, headers, body: { type: "error", error: { type: "error", code: status, status: "ERROR", message } } };
}
