import { isJsonObject } from "../../../../core/base/json.ts";
import { verifySignature } from "../../signatures.ts";
import { refuse } from "../../wire.ts";
import { refuseAsModel, refuseField } from "../errors.ts";
import type { Family } from "../families.ts";
import type { Converse, Message } from "../shape.ts";
import { prefixesOf } from "../usage.ts";

export function checkReasoning(body: Converse, family: Family): void {
  const latest = body.messages.findLastIndex(({ role }) => role === "assistant");
  for (const [n, message] of body.messages.entries()) {
    const parts = message.content.flatMap((block) => block.reasoningContent ?? []);
    if (parts.length === 0) continue;
    if (message.role === "user" || family.reasoning === "refused") {
      refuse("User messages cannot contain reasoning content. Please remove the reasoning content and try again.");
    }
    if (family.reasoning === "signed") checkSeals(body, n, family, n === latest);
    else if (parts.some((part) => part.redactedContent !== undefined)) refuseField("reasoningContent.redactedContent");
    else if (parts.some((part) => part.reasoningText?.signature !== undefined)) {
      refuseField("reasoningContent.reasoningText.signature");
    }
  }
  if (family.claude) checkThinking(body, family);
}

/** Who signs the reasoning of message `n`: the model and, where it binds reasoning, all that comes before. */
export function signerOf(body: Converse, family: Family, n = body.messages.length): string {
  if (!family.bindsReasoning) return family.id;
  const before = prefixesOf({ ...body, messages: body.messages.slice(0, n) });
  return [family.id, ...before.map(({ text }) => text)].join("");
}

function checkSeals(body: Converse, n: number, family: Family, isLatest: boolean): void {
  const signer = signerOf(body, family, n);
  const seals = (body.messages[n] as Message).content.flatMap(({ reasoningContent }, m) => {
    if (!reasoningContent) return [];
    const { reasoningText, redactedContent } = reasoningContent;
    const signature = redactedContent ?? reasoningText?.signature;
    if (!signature && family.claude) refuseAsModel(`messages.${n}.content.${m}.thinking.signature: Field required`);
    const sign = verifySignature(signature ?? "", signer, reasoningText?.text ?? "");
    if (sign === "invalid" && family.bindsReasoning) {
      refuseAsModel(
        `messages.${n}.content.${m}: Invalid \`signature\` in \`thinking\` block. The block is bound to a different conversation.`,
      );
    }
    if (sign === "invalid") refuseAsModel(`messages.${n}.content.${m}: Invalid signature in thinking block`);
    return sign === "foreign" ? [] : [sign];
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
