import { verifySignature } from "../signatures.ts";
import { subschemas } from "../subschemas.ts";
import { Refusal, refuse } from "../wire.ts";
import { FLAVOURS, type Flavour } from "./flavours.ts";
import type { Chat } from "./shape.ts";

const NO_SIGNATURE = "Function call is missing a thought_signature in functionCall parts.";

/** The rules that only some servers, or only some of their models, have. */
export function checkServerRules(chat: Chat, flavour: Flavour): void {
  const ids = chat.messages.flatMap((m) => (m.role === "assistant" && m.tool_calls?.map((call) => call.id)) || []);
  if (flavour.callIds && ids.includes("")) refuse("Invalid 'tool_calls[].id': empty string.");
  if (flavour === FLAVOURS.openai) checkOpenAi(chat, ids);
  checkModel(chat);
  if (flavour.template) checkTemplate(chat, ids);
  if (flavour.signsCalls || flavour.reasoning === "details") checkSignatures(chat, flavour);
}

/** The rules that go with a model, whichever server has it. */
function checkModel({ model, messages, tools, reasoning_effort }: Chat): void {
  const replies = messages.filter((message) => message.role === "assistant");
  if (/deepseek-(v4|reasoner)/.test(model) && replies.some((reply) => !reply.reasoning_content)) {
    refuse("The `reasoning_content` in the thinking mode must be passed back to the API.");
  }
  if (/claude/.test(model) && replies.some((reply) => reply.content === "")) {
    refuse("messages: text content blocks must be non-empty");
  }
  const minor = Number(/^gpt-5\.(\d+)/.exec(model)?.[1] ?? 0);
  if (tools && minor >= 4 && (reasoning_effort ?? (minor >= 6 ? "medium" : "none")) !== "none") {
    refuse(
      `Function tools with reasoning_effort are not supported for ${model} in /v1/chat/completions. To use function tools, use /v1/responses or set reasoning_effort to 'none'.`,
    );
  }
}

function checkOpenAi({ model, max_tokens, temperature, stop, tools }: Chat, ids: string[]): void {
  for (const { name, parameters } of tools?.map((tool) => tool.function) ?? []) {
    if ([...subschemas(parameters)].some(({ type, items }) => [type].flat().includes("array") && items === undefined)) {
      refuse(`Invalid schema for function '${name}': array schema missing items.`);
    }
    if ([...subschemas(parameters)].some(({ pattern }) => /\(\?<?[=!]/.test(String(pattern)))) {
      refuse(`Invalid schema for function '${name}': regex lookaround is not supported.`);
    }
  }
  const long = ids.find((id) => id.length > 40);
  if (long) refuse(`Invalid 'tool_calls[].id': string too long. Expected a string with maximum length 40: ${long}`);
  if (Array.isArray(stop) && stop.length > 4) refuse("Invalid 'stop': array too long. Expected at most 4 items.");
  if (!/^(o\d|gpt-5)/.test(model)) return;
  if (max_tokens != null) {
    throw new Refusal(
      400,
      "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.",
      { fields: { param: "max_tokens", code: "unsupported_parameter" } },
    );
  }
  if (/^o\d/.test(model) && (temperature ?? 1) !== 1) {
    refuse(`Unsupported value: 'temperature' does not support ${temperature} with this model.`);
  }
}

function checkTemplate({ model, messages }: Chat, ids: string[]): void {
  if (/mistral/i.test(model) && ids.some((id) => !/^[a-zA-Z0-9]{9}$/.test(id))) {
    refuse("Tool call IDs should be alphanumeric strings with length 9!");
  }
  const turns = messages[0]?.role === "system" ? messages.slice(1) : messages;
  if (/gemma-?3/i.test(model) && turns.some(({ role }, n) => role !== (n % 2 ? "assistant" : "user"))) {
    refuse("Conversation roles must alternate user/assistant/user/assistant/...");
  }
}

/** Gemini needs its signature back with each step of the current turn. A signature is never to be changed. */
function checkSignatures({ model, messages }: Chat, flavour: Flavour): void {
  const turnStart = messages.findLastIndex(({ role }) => role === "user");
  const isRequired = flavour.signsCalls || model.includes("gemini-3");
  for (const [n, message] of messages.entries()) {
    if (message.role !== "assistant") continue;
    const signature = flavour.signsCalls
      ? message.tool_calls?.[0]?.extra_content?.google?.thought_signature
      : message.reasoning_details?.find((detail) => detail.type === "reasoning.encrypted")?.data;
    if (signature && verifySignature(signature, model, "") === "invalid") refuse("Corrupted thought signature.");
    if (!signature && isRequired && message.tool_calls && n > turnStart) refuse(NO_SIGNATURE);
  }
}
