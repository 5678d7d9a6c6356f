import { z } from "zod";
import { ConversationError } from "../../core/base/errors.ts";
import { excessIn } from "../../core/base/input-limits.ts";
import { AGENT_NAME, workflowIdOf } from "../../core/base/names.ts";
import { COUNTS } from "../../core/base/sizes.ts";
import { clip } from "../../core/base/text.ts";
import { describeIssues } from "../../core/checks/options.ts";
import { type Cursor, parseCursor } from "../../core/views/events.ts";
import { TITLE_LENGTH } from "../../core/wire/conversation.ts";

/** Checks what a caller passed, and throws one error that lists each mistake under its path. */
export function checkInput<T>(schema: z.ZodType<T>, value: unknown, where: string): T {
  const excess = excessIn(value);
  if (excess) throw invalidInput(`${where}: it ${excess}. Pass less at once, as plain JSON.`);
  const parsed = schema.safeParse(value);
  if (parsed.success) return parsed.data;
  throw invalidInput(describeIssues(parsed.error, where));
}

export function invalidInput(message: string): ConversationError {
  return new ConversationError("invalid_input", message);
}

export function workflowIdFor(agent: string, id: string): string {
  const workflowId = workflowIdOf(checkInput(agentInput, agent, "agent"), checkInput(idInput, id, "id"));
  if (workflowId.length <= COUNTS.workflowIdLength) return workflowId;
  throw invalidInput(
    `An agent's name and an id have at most ${COUNTS.workflowIdLength - 1} characters together. Shorten the id.`,
  );
}

export function notACallId(callId: unknown): ConversationError {
  return invalidInput(`${quoteArgument(callId)} is not a call's id. Take one from answer.calls.`);
}

/** Quotes a bad argument, of any size or kind. */
export function quoteArgument(value: unknown): string {
  return typeof value === "string" ? JSON.stringify(clip(value, COUNTS.idLength)) : `A value of type ${typeof value}`;
}

const ID_RULE = `expected 1 to ${COUNTS.idLength} characters, with no control characters`;

export const idInput = z
  .string({ error: ID_RULE })
  .refine((id) => id.trim() !== "" && id.length <= COUNTS.idLength && !/[\p{Cc}\p{Cs}]/u.test(id), ID_RULE);

export const titleInput = z.string().max(TITLE_LENGTH).regex(/\S/, "expected text that is not empty");

export const agentInput = z.string().regex(AGENT_NAME, "expected an agent's name: 1 to 64 letters, digits, _ . or -");

export const signalInput = z.instanceof(AbortSignal, { error: "expected an AbortSignal" }).optional();

export const cursorInput = z
  .string()
  .transform((text, context): Cursor => {
    const cursor = parseCursor(text);
    if (!cursor) context.addIssue({ code: "custom", message: "expected the cursor of an event, unchanged" });
    return cursor ?? z.NEVER;
  })
  .optional();
