import { existsSync, readdirSync, readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { bedrock } from "../../core/define/bedrock.ts";
import { openModel } from "../../models/index.ts";
import { ask, CLAUDE, failure, onBedrock, startHttp2, textOf, tool } from "./support.ts";

const folder = new URL("../../../shared/data/bedrock/", import.meta.url);
const names = existsSync(folder) ? readdirSync(folder).filter((name) => name.endsWith(".json")) : [];
const recordings = names.map((name) => ({ name, ...JSON.parse(readFileSync(new URL(name, folder), "utf8")) }));
const guardrail = { id: "abc123", version: "1" };

/** The recording's content as whole blocks, read from its JSON and not from its frames. */
function contentOf({ response, events }: any): { blocks: any[]; stopReason: string; usage: any } {
  if (response) return { blocks: response.output.message.content, ...response };
  const payloads = (name: string): any[] =>
    events.flatMap(({ type, payload }: any) => (type === name ? [payload] : []));
  const deltas = payloads("contentBlockDelta");
  const blocks = [...new Set(deltas.map((event) => event.contentBlockIndex))].map((index) => {
    const own = deltas.filter((event) => event.contentBlockIndex === index).map((event) => event.delta);
    const joined = (pick: (delta: any) => string | undefined): string => own.map((delta) => pick(delta) ?? "").join("");
    const start = payloads("contentBlockStart").find((event) => event.contentBlockIndex === index)?.start;
    if (start?.toolUse) return { toolUse: { ...start.toolUse, input: JSON.parse(joined((d) => d.toolUse.input)) } };
    if (!own[0].reasoningContent) return { text: joined((d) => d.text) };
    if (own[0].reasoningContent.redactedContent) return own[0];
    const [text, signature] = [joined((d) => d.reasoningContent.text), joined((d) => d.reasoningContent.signature)];
    return { reasoningContent: { reasoningText: { text, signature } } };
  });
  return { blocks, ...payloads("messageStop")[0], ...payloads("metadata")[0] };
}

function expectedPart({ text, toolUse, reasoningContent }: any): object[] {
  if (toolUse?.type === "server_tool_use") return [];
  if (toolUse) return [{ type: "call", tool: toolUse.name, arguments: toolUse.input, providerId: toolUse.toolUseId }];
  if (!reasoningContent) return text ? [{ type: "text", text }] : [];
  const { redactedContent: redacted, reasoningText: { text: thought = "", signature = "" } = {} } = reasoningContent;
  return [
    { type: "reasoning", text: thought, opaque: redacted ? { redacted } : signature ? { signature } : undefined },
  ];
}

function replay({ operation, modelId, status, errorType, eventStreamBase64: eventStream, response: body }: any) {
  return onBedrock([{ raw: { status, errorType, eventStream, body } }], {
    ...(status === 200 && { id: modelId.startsWith("anthropic.") ? `us.${modelId}` : modelId }),
    toolCalling: "native",
    profile: { tools: operation === "Converse" ? "unstreamed" : "streamed" },
  });
}

describe.skipIf(recordings.length === 0)("recordings of Bedrock (skipped without ../shared/data)", () => {
  const replies = recordings.filter(({ status, operation }) => status === 200 && operation !== "ApplyGuardrail");

  test.each(replies)("reads $name", async (recording) => {
    // Converse is used only with tools, so those recordings are replayed on a model that has them.
    const isStream = recording.operation === "ConverseStream";
    const { mock, model } = await replay(isStream ? recording : { ...recording, modelId: "us.amazon.nova-pro-v1:0" });
    const { streamed, parts, ...rest } = await ask(model, { tools: isStream ? [] : [tool("unused")] });
    const { blocks, stopReason, usage } = contentOf(recording);

    expect(mock.requests.map(({ operation }) => operation)).toEqual([recording.operation]);
    const parsed = parts.map((part) =>
      part.type === "call" ? { ...part, arguments: JSON.parse(part.arguments) } : part,
    );
    expect(parsed).toEqual(blocks.flatMap(expectedPart));
    expect(parts).not.toEqual([]);
    expect(streamed).toEqual({ text: textOf({ parts }), reasoning: textOf({ parts }, "reasoning") });
    expect(rest).toEqual({
      stop: stopReason === "max_tokens" ? "length" : "end",
      masked: stopReason === "guardrail_intervened" || undefined,
      usage: {
        inputTokens: usage.inputTokens,
        outputTokens: usage.outputTokens,
        cacheReadTokens: usage.cacheReadInputTokens ?? 0,
        cacheWriteTokens: usage.cacheWriteInputTokens ?? 0,
      },
    });
  });

  test.each(recordings.filter(({ status }) => status !== 200))("classifies $name", async (recording) => {
    const { model } = await replay(recording);
    const error = await failure(ask(model, { tools: [tool("unused")] }));
    const kind = /overflow/.test(recording.name)
      ? "overflow"
      : /credentials|invalid-model/.test(recording.name)
        ? "auth"
        : "rejected";
    expect(error.kind).toBe(kind);
    expect(error.message).toContain(recording.response.message);
  });

  test.each(recordings.filter(({ operation }) => operation === "ApplyGuardrail"))("reads $name", async (recording) => {
    const { url } = await startHttp2((_, response) => response.end(JSON.stringify(recording.response)));
    const { guard } = await openModel(bedrock(CLAUDE, { guardrail, endpoint: url }));
    const verdict = await guard!("text", "result", new AbortController().signal);
    const text = recording.response.outputs[0]?.text;
    expect(verdict).toEqual(recording.name.includes("blocked") ? { action: "blocked", text } : { action: "pass" });
  });
});
