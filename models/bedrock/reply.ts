import type {
  ContentBlock,
  ContentBlockDelta,
  ConverseResponse,
  ConverseStreamOutput,
  TokenUsage,
} from "@aws-sdk/client-bedrock-runtime";
import type { GenerateContext, Generation, ProposedCall } from "../../core/define/model.ts";
import { jsonSource } from "../replies.ts";
import { type GuardrailOutcome, guardrailOutcome } from "./guardrail.ts";

/** What the service sent, with the guardrail's trace already reduced to its outcome. */
export interface Reply {
  parts: Generation["parts"];
  stopReason?: string | undefined;
  usage?: TokenUsage | undefined;
  guardrail?: GuardrailOutcome | undefined;
}

type Part = Generation["parts"][number];

export async function readStream(
  events: AsyncIterable<ConverseStreamOutput> | undefined,
  context: GenerateContext,
): Promise<Reply> {
  const blocks = new Blocks(context);
  const reply: Omit<Reply, "parts"> = {};
  for await (const { contentBlockStart, contentBlockDelta, messageStop, metadata } of events ?? []) {
    context.signal.throwIfAborted();
    context.onAlive();
    if (contentBlockDelta?.delta) blocks.add(contentBlockDelta.contentBlockIndex ?? 0, contentBlockDelta.delta);
    else if (contentBlockStart?.start?.toolUse) {
      blocks.startCall(contentBlockStart.contentBlockIndex ?? 0, contentBlockStart.start.toolUse);
    } else if (messageStop) reply.stopReason = messageStop.stopReason;
    else if (metadata) {
      reply.usage = metadata.usage;
      reply.guardrail = guardrailOutcome(metadata.trace?.guardrail);
    }
  }
  return { ...reply, parts: blocks.parts };
}

/** Arguments are taken from `body`, the response's text, since the SDK rounds a long number on Node.js 20. */
export function readResponse(response: ConverseResponse, body: string, context: GenerateContext): Reply {
  const blocks = new Blocks(context);
  const sourceAt = jsonSource(body);
  for (const [index, block] of (response.output?.message?.content ?? []).entries()) {
    if (block.toolUse) {
      const input = sourceAt("output", "message", "content", index, "toolUse", "input");
      blocks.startCall(index, block.toolUse);
      blocks.add(index, { toolUse: { input: input === undefined || input === "null" ? "{}" : input } });
    } else for (const delta of deltasOf(block)) blocks.add(index, delta);
  }
  const { stopReason, usage, trace } = response;
  return { parts: blocks.parts, stopReason, usage, guardrail: guardrailOutcome(trace?.guardrail) };
}

function deltasOf({ text, reasoningContent, citationsContent }: ContentBlock): ContentBlockDelta[] {
  if (citationsContent) return (citationsContent.content ?? []).map((cited) => ({ text: cited.text ?? "" }));
  if (!reasoningContent) return [{ text: text ?? "" }];
  const { redactedContent, reasoningText } = reasoningContent;
  if (redactedContent) return [{ reasoningContent: { redactedContent } }];
  return [
    { reasoningContent: { text: reasoningText?.text ?? "" } },
    { reasoningContent: { signature: reasoningText?.signature ?? "" } },
  ];
}

/** Gathers deltas by block index. Only calls announce themselves, so any other part begins with its first delta. */
class Blocks {
  readonly parts: Part[] = [];
  readonly #open = new Map<number, Part>();
  readonly #context: GenerateContext;

  constructor(context: GenerateContext) {
    this.#context = context;
  }

  startCall(index: number, start: Partial<Record<"name" | "toolUseId" | "type", string | undefined>>): void {
    const call: ProposedCall = { type: "call", tool: start.name ?? "", arguments: "" };
    if (start.toolUseId) call.providerId = start.toolUseId;
    this.#open.set(index, call);
    // Bedrock has already run these itself.
    if (start.type !== "server_tool_use") this.parts.push(call);
  }

  add(index: number, { text, toolUse, reasoningContent }: ContentBlockDelta): void {
    const open = this.#open.get(index);
    if (toolUse && open?.type === "call") open.arguments += toolUse.input ?? "";
    if (text) {
      const part = open?.type === "text" ? open : this.#begin(index, { type: "text", text: "" });
      part.text += text;
      this.#context.onDelta("text", text);
    }
    const { text: thought, signature, redactedContent } = reasoningContent ?? {};
    if (!thought && !signature && !redactedContent) return;
    const part =
      open?.type === "reasoning"
        ? open
        : this.#begin<Part & { type: "reasoning" }>(index, { type: "reasoning", text: "" });
    if (signature) part.opaque = { signature: `${part.opaque?.signature ?? ""}${signature}` };
    if (redactedContent) {
      const before = Buffer.from(String(part.opaque?.redacted ?? ""), "base64");
      part.opaque = { redacted: Buffer.concat([before, redactedContent]).toString("base64") };
    }
    if (thought) {
      part.text += thought;
      this.#context.onDelta("reasoning", thought);
    }
  }

  #begin<T extends Part>(index: number, part: T): T {
    this.#open.set(index, part);
    this.parts.push(part);
    return part;
  }
}
