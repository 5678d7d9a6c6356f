// Small requests that show which part of a request the provider refuses.
import { jsonBytes } from "../../core/base/json.ts";
import type { ModelError, Prompt, PromptMessage, PromptTool, ResultPart } from "../../core/define/model.ts";
import { resultText } from "../as-text.ts";
import { wireName } from "../wire-names.ts";
import { byPriority, fallbackOf, type Plan } from "./fallbacks.ts";
import type { Requests } from "./requests.ts";
import { withHistoryAsText } from "./rewrites.ts";

type UserMessage = PromptMessage & { role: "user" };
type Part = PromptMessage["parts"][number];

const SAY_OK = { type: "text", text: 'This is a connection test. Reply with only "OK".' } as const;
const OPENING: PromptMessage = { role: "user", parts: [SAY_OK] };
/** No model's window is too small for fewer bytes of messages than this. */
const SHORTEST_OVERFLOW = 2000;
const PIECES = { count: 4, overlap: 200 };
/** The search for refused tools looks for no further tool once it has sent this many requests. */
const TOOL_PROBES = 24;

/** The agent's instructions and tools, with nothing of the conversation. */
export function bareProbe({ system, tools }: Prompt): Prompt {
  return { system, messages: [OPENING], tools, toolChoice: "auto" };
}

/**
 * Ways to show that length alone is the request's fault, each a list of probes that must all be taken: the request
 * without its older messages, and then also with its newest results in pieces.
 */
export function lengthProbes(prompt: Prompt): Prompt[][] {
  const last = prompt.messages.at(-1) as UserMessage;
  const results = last.parts.filter((part) => part.type === "result");
  const calls = results.length > 0 ? [OPENING, prompt.messages.at(-2) as PromptMessage] : [];
  const endingIn = (parts: UserMessage["parts"]): Prompt =>
    withHistoryAsText({ ...prompt, messages: [...calls, { role: "user", parts: [...parts, SAY_OK] }] });
  const withPiece = (index: number): Prompt =>
    endingIn(last.parts.map((part) => (part.type === "result" ? { ...part, content: pieceOf(part, index) } : part)));

  const hasOlder = prompt.messages.length > calls.length + 1;
  const allParts = prompt.messages.flatMap((message): Part[] => message.parts);
  return [
    ...(hasOlder && bytesOf(allParts) >= SHORTEST_OVERFLOW ? [[endingIn(last.parts)]] : []),
    ...(bytesOf(results) >= SHORTEST_OVERFLOW ? [Array.from({ length: PIECES.count }, (_, n) => withPiece(n))] : []),
  ];
}

/** Pieces overlap, so that a word that is refused stays whole in one of them. */
function pieceOf({ content }: ResultPart, index: number): string {
  const text = resultText({ content, isError: false });
  const length = Math.ceil(text.length / PIECES.count);
  return text.slice(index * length, (index + 1) * length + PIECES.overlap);
}

function bytesOf(parts: Part[]): number {
  return parts.reduce((sum, part) => {
    if (part.type === "file") return sum + part.data.length;
    return sum + jsonBytes(part.type === "result" ? part.content : part);
  }, 0);
}

interface RefusedTools {
  tools: PromptTool[];
  /** No tool was taken, or the search gave up, so the model may have no tool calling at all. */
  isMost: boolean;
}

/** The tools that the provider refuses even with plain schemas, for what they hold or for their number. */
export async function refusedTools(requests: Requests, prompt: Prompt, plan: Plan): Promise<RefusedTools> {
  const plain = [...plan, fallbackOf("plainSchemas", prompt)];
  let sent = 0;
  const refusalOf = (tools: PromptTool[]): Promise<ModelError | undefined> => {
    sent += 1;
    return requests.probe(bareProbe({ ...prompt, system: "", tools }), plain);
  };
  const all = prompt.toolChoice === "none" ? [] : byPriority(prompt);
  let kept = all;
  let refusal = all.length > 0 ? await refusalOf(all) : undefined;
  if (!refusal || (await refusalOf([]))) return { tools: [], isMost: false };

  /** The length of the longest start of `kept` that is known to be taken. */
  let taken = 0;
  while (refusal && sent < TOOL_PROBES) {
    const { message } = refusal;
    let suspect = kept.slice(taken).find(({ name }) => isQuoted(wireName(name), message));
    if (!suspect || !(await refusalOf([suspect]))) {
      for (let refused = kept.length; refused - taken > 1; ) {
        const middle = (taken + refused) >> 1;
        if (await refusalOf(kept.slice(0, middle))) refused = middle;
        else taken = middle;
      }
      suspect = kept[taken] as PromptTool;
      // A tool that is taken alone is one too many.
      if (taken > 0 && !(await refusalOf([suspect]))) kept = kept.slice(0, taken);
    }
    kept = kept.filter((tool) => tool !== suspect);
    refusal = kept.length > taken ? await refusalOf(kept) : undefined;
  }
  if (refusal) kept = kept.slice(0, taken);
  return { tools: all.filter((tool) => !kept.includes(tool)), isMost: refusal !== undefined || kept.length === 0 };
}

function isQuoted(name: string, message: string): boolean {
  return ["'", '"', "`"].some((quote) => message.includes(`${quote}${name}${quote}`));
}
