import { refuse } from "../../wire-error.ts";
import { refuseAsModel } from "../errors.ts";
import type { Family } from "../families.ts";
import type { Converse, Message } from "../shape.ts";

const NO_PREFILL =
  "This model does not support assistant message prefill. The conversation must end with a user message.";

/** Roles need not alternate: the service merges neighbours of one role. */
export function checkMessages({ messages, system = [] }: Converse, family: Family): void {
  if (messages.length === 0 || (family.startsWithUser && messages[0]?.role !== "user")) {
    refuse(
      "A conversation must start with a user message. Try again with a conversation that starts with a user message.",
    );
  }
  if (system.length > 0 && !family.system) {
    refuse(
      "This model doesn't support system messages. Try again without a system message or use a model that supports system messages.",
    );
  }
  messages.forEach(checkContent);

  const onlyReasons = ({ content }: Message): boolean => content.every((block) => block.reasoningContent);
  if (family.claude >= 5 && messages.some(onlyReasons)) refuseAsModel(NO_PREFILL);
  const last = messages.at(-1);
  if (last?.role !== "assistant") return;
  if (!family.prefill) refuseAsModel(NO_PREFILL);
  if (family.claude && /\s/.test(last.content.at(-1)?.text?.at(-1) ?? "")) {
    refuseAsModel("messages: final assistant content cannot end with trailing whitespace");
  }
}

function checkContent({ content }: Message, n: number): void {
  if (content.length === 0) {
    refuse(
      `The content field in the Message object at messages.${n} is empty. Add a ContentBlock object to the content field and try again.`,
    );
  }
  const blank = content.findIndex(
    (block) => block.text === "" || block.toolResult?.content.some((part) => part.text === ""),
  );
  if (blank >= 0) {
    refuse(
      `The text field in the ContentBlock object at messages.${n}.content.${blank} is blank. Add text to the text field, and try again.`,
    );
  }
  const texts = content.flatMap((block) => block.text ?? block.guardContent?.text?.text ?? []);
  if (texts.length > 0 && !texts.some((text) => /\S/.test(text))) {
    refuse("messages: text content blocks must contain non-whitespace text");
  }
}
