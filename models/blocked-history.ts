import { LRUCache } from "lru-cache";
import type { FilePart, Generate, Guard, Prompt, PromptMessage } from "../core/define/model.ts";
import { fileAsText } from "./as-text.ts";

type Part = PromptMessage["parts"][number];

const LEFT_OUT = "[Blocked by a guardrail, and left out.]";

/**
 * A guardrail reads the whole conversation, which may hold text that it never passed: a message whose turn failed
 * first, or one from before a change of model or policy. Such text would block every later turn. So after a block it
 * is looked for, and the request is made once more without it.
 */
export function withoutBlockedHistory(generate: Generate, guard: Guard): Generate {
  const known = new LRUCache<string, true>({
    maxSize: 8_000_000,
    sizeCalculation: (_, text) => text.length + 100,
    ttl: 3_600_000,
  });
  return async (original, context) => {
    const newest = newestWords(original);
    const prompt = known.size > 0 ? without(original, (text) => known.has(text), newest) : original;
    const first = await generate(prompt, context);
    if (first.stop !== "blocked") return first;

    const isBlocked = async (text: string): Promise<boolean> => {
      context.onAlive();
      return (await guard(text, "result", context.signal)).action === "blocked";
    };
    const found = await olderCauses(prompt, newest, isBlocked).catch((): string[] => []);
    if (found.length === 0) return first;
    for (const text of found) known.set(text, true);

    const cleaned = without(prompt, (text) => found.includes(text), newest);
    context.onProbe?.(first.usage);
    // The guardrail's apology has been streamed already. The recorded reply replaces it.
    const second = await generate(cleaned, { ...context, onDelta: () => {} });
    const warning = `A guardrail blocks ${found.length} earlier parts of the conversation, so they are left out.`;
    return { ...second, warnings: [warning, ...(second.warnings ?? [])] };
  };
}

type IsBlocked = (text: string) => Promise<boolean>;

async function olderCauses(prompt: Prompt, newest: Part[], isBlocked: IsBlocked): Promise<string[]> {
  if (newest.length > 0 && (await isBlocked(newest.map(textOf).join("\n\n")))) return [];
  const parts = prompt.messages.flatMap(({ parts }): Part[] => parts);
  const files = parts.flatMap((part) => (part.type === "result" ? part.files : []));
  const older = [...parts, ...files].filter((part) => !newest.includes(part));
  return bisect([...new Set(older.map(textOf))].filter(Boolean), isBlocked);
}

async function bisect(texts: string[], isBlocked: IsBlocked): Promise<string[]> {
  if (texts.length === 0 || !(await isBlocked(texts.join("\n\n")))) return [];
  if (texts.length === 1) return texts;
  const half = texts.length >> 1;
  return [...(await bisect(texts.slice(0, half), isBlocked)), ...(await bisect(texts.slice(half), isBlocked))];
}

/** What the user has said or attached since the last reply. If that is what the guardrail blocks, the block stands. */
function newestWords({ messages }: Prompt): Part[] {
  const parts: Part[] = messages.at(-1)?.parts ?? [];
  const words = parts.findLast((part) => part.type === "text" && !part.aside);
  return parts.filter((part) => part === words || part.type === "file");
}

/** Calls and results count too, since prompted tools put them into text. */
function textOf(part: Part): string {
  if (part.type === "text") return part.text;
  if (part.type === "file") return fileAsText(part);
  if (part.type === "call") return JSON.stringify(part.input);
  return part.type === "result" ? JSON.stringify(part.content) : "";
}

function without(prompt: Prompt, isBlocked: (text: string) => boolean, spared: Part[]): Prompt {
  const isLeftOut = (part: Part): boolean => !spared.includes(part) && isBlocked(textOf(part));
  const cleanFile = (file: FilePart): FilePart =>
    isLeftOut(file) ? { type: "file", name: "blocked", mediaType: "text/plain", data: Buffer.from(LEFT_OUT) } : file;
  const clean = (part: Part): Part => {
    if (part.type === "result")
      return { ...part, files: part.files.map(cleanFile), ...(isLeftOut(part) && { content: LEFT_OUT }) };
    if (!isLeftOut(part)) return part;
    return part.type === "call" ? { ...part, input: {} } : { type: "text", text: LEFT_OUT };
  };
  const messages = prompt.messages.map((message) => ({ ...message, parts: message.parts.map(clean) }));
  return { ...prompt, messages: messages as PromptMessage[] };
}
