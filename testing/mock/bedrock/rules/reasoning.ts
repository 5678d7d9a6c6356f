import { isJsonObject } from "../../../../core/json.ts";
import { readSeal } from "../../signatures.ts";
import { refuse } from "../../wire-error.ts";
import { refuseAsModel, refuseField } from "../errors.ts";
import type { Family } from "../families.ts";
import type { Converse, Message } from "../shape.ts";

export function checkReasoning(body: Converse, family: Family): void {
  const latest = body.messages.findLastIndex(({ role }) => role === "assistant");
  for (const [n, message] of body.messages.entries()) {
    const parts = message.content.flatMap((block) => block.reasoningContent ?? []);
    if (parts.length === 0) continue;
    if (message.role === "user" || family.reasoning === "refused") {
      refuse("User messages cannot contain reasoning content. Please remove the reasoning content and try again.");
    }
    if (family.reasoning === "signed") checkSeals(message, n, family, n === latest);
    else if (parts.some((part) => part.redactedContent !== undefined)) refuseField("reasoningContent.redactedContent");
    else if (parts.some((part) => part.reasoningText?.signature !== undefined)) {
      refuseField("reasoningContent.reasoningText.signature");
    }
  }
  if (family.claude) checkThinking(body, family);
}

function checkSeals({ content }: Message, n: number, family: Family, isLatest: boolean): void {
  const seals = content.flatMap(({ reasoningContent }, m) => {
    if (!reasoningContent) return [];
    const { reasoningText, redactedContent } = reasoningContent;
    const signature = redactedContent ?? reasoningText?.signature;
    if (!signature && family.claude) refuseAsModel(`messages.${n}.content.${m}.thinking.signature: Field required`);
    const seal = readSeal(signature ?? "", family.id, reasoningText?.text ?? "");
    if (seal === "invalid") refuseAsModel(`messages.${n}.content.${m}: Invalid signature in thinking block`);
    return seal === "foreign" ? [] : [seal];
  });
  if (isLatest && seals.some(({ position, count }, index) => position !== index || count !== seals.length)) {
    refuseAsModel(
      `messages.${n}: \`thinking\` or \`redacted_thinking\` blocks in the latest assistant message cannot be modified.`,
    );
  }
}

function checkThinking(body: Converse, family: Family): void {
  const { messages, toolConfig, additionalModelRequestFields: { thinking } = {} } = body;
  if (!isJsonObject(thinking) || thinking.type === "disabled") return;
  if (!family.forcesWhileThinking && (toolConfig?.toolChoice?.any ?? toolConfig?.toolChoice?.tool)) {
    refuseAsModel("Thinking may not be enabled when tool_choice forces tool use.");
  }
  if (thinking.type !== "enabled") return;
  // Claude thinks at the start of a run of tool calls, and may not think again within it.
  const n = messages.findLastIndex(({ role, content }) => role === "user" && !content.some((b) => b.toolResult)) + 1;
  const first = messages[n]?.content[0];
  if (first && !first.reasoningContent) {
    const found = first.toolUse ? "tool_use" : "text";
    refuseAsModel(
      `messages.${n}.content.0.type: Expected \`thinking\` or \`redacted_thinking\`, but found \`${found}\`.`,
    );
  }
}
