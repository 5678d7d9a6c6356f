import { z } from "zod";
import { OutlastError } from "../base/errors.ts";
import { causeOf, clip } from "../base/text.ts";
import { isTimeZone } from "../base/time.ts";
import { isStoredAttachment } from "../define/attachment.ts";
import type { Entry } from "../journal/entries.ts";
import { type ConversationExport, EXPORT_FORMAT, EXPORT_VERSION } from "../wire/export.ts";

/** Reads the text of an export file. `name` is what an error calls it. */
export function readExport(text: string, name = "The export"): ConversationExport {
  const value = parse(text, name);
  const { format, version } = (value ?? {}) as Partial<ConversationExport>;
  if (format !== EXPORT_FORMAT) throw new OutlastError(`${name} is not a conversation's export. ${MAKE_ONE}`);
  if (version !== EXPORT_VERSION) {
    const found = clip(String(version), 20);
    throw new OutlastError(`${name} has version ${found}, and this Outlast reads ${EXPORT_VERSION}. Upgrade Outlast.`);
  }
  const issue = exportSchema.safeParse(value).error?.issues[0];
  if (issue) throw new OutlastError(`${name} is damaged at ${issue.path.join(".")}: ${issue.message}. ${MAKE_ONE}`);
  // Zod's copy would have its keys in another order, and a model reads them in the order given.
  return value as ConversationExport;
}

const MAKE_ONE = "Make one with `outlast export <workflow id>`.";

function parse(text: string, name: string): unknown {
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new OutlastError(`${name} is not JSON (${causeOf(error, 120)}). ${MAKE_ONE}`);
  }
}

const text = z.string();
const count = z.number().min(0);
const time = count.max(8.64e15);
const object = z.record(text, z.unknown());
const timeZone = text.refine(isTimeZone, "expected a time zone");
const attachments = z.array(z.custom(isStoredAttachment, "expected an attachment")).optional();
const usage = z.object({
  inputTokens: count,
  outputTokens: count,
  cacheReadTokens: count,
  cacheWriteTokens: count,
  cost: count.optional(),
});
const call = { callId: text, tool: text };
const outcome = z.object({
  ...call,
  status: text,
  error: z.object({ kind: text, message: text }).optional(),
  attachments,
  whole: object.optional(),
  mends: z.array(text).optional(),
  failures: z.array(z.object({ attempt: count, error: text })).optional(),
});
const part = z.discriminatedUnion("type", [
  z.object({ type: z.enum(["text", "reasoning"]), text }),
  z.object({ type: z.literal("call"), id: text, tool: text }),
]);
const deeds = z.object({ list: z.array(z.object({ tool: text, status: text })), more: count });
const spec = z.object({
  instructions: text,
  tools: z.array(z.object({ name: text, description: text, schema: object })),
  models: z.array(z.object({ label: text })),
  toolChoice: z.union([z.enum(["auto", "required"]), z.object({ tool: text })]),
  limits: z.object({ steps: count }),
});

/** What readers rely on in each kind of entry. A kind or a field that is not here passes. */
const BODIES: ReadonlyMap<string, z.ZodType> = new Map<Entry["type"], z.ZodType>([
  ["agent", z.object({ spec })],
  ["message", z.object({ role: text, id: text, text, sentAt: time, timeZone, attachments })],
  ["time", z.object({ timeZone })],
  ["notice", z.object({ text })],
  ["notes", z.object({ text })],
  ["hook_call", z.object({ ...call, hook: text, status: text })],
  ["warning", z.object({ message: text })],
  ["reply", z.object({ step: count, read: count, ms: count, model: text, parts: z.array(part), stop: text, usage })],
  [
    "model_retry",
    z.object({
      model: text,
      attempt: count,
      error: text,
      usage: usage.optional(),
      nextModel: text,
      ms: count.max(1e12),
    }),
  ],
  ["script_call", z.object({ parentCallId: text, call: z.object({ id: text, tool: text }) })],
  ["script_cut", z.object({ after: count, keep: z.array(count) })],
  ["outcome", outcome],
  ["result", outcome],
  ["late_outcome", z.object(call)],
  ["request", z.object({ request: z.object({ ...call, id: text, kind: text, expiresAt: text }) })],
  ["decision", z.object({ decision: z.object({ requestId: text, verdict: text, by: text }) })],
  ["compaction", z.object({ method: text, through: count, keep: z.array(count), deeds: deeds.optional() })],
  ["handoff", z.object({ from: text, to: text, reason: text.optional() })],
  ["rewind", z.object({ messageId: text, from: count, to: count })],
  ["undo", z.object(call)],
  ["wakeup", z.object({ change: text, wakeup: z.object({ id: text, at: text }) })],
  ["deeds", z.object({ deeds })],
  [
    "turn_end",
    z.object({
      steps: count,
      usage,
      error: z.object({ reason: text, message: text }).optional(),
      earlier: z.object({ steps: count, usage }).optional(),
    }),
  ],
]);

const entry = z
  .looseObject({ type: text, seq: z.int().min(1), hash: text, turn: text, at: time })
  .superRefine((value, context) => {
    const issue = BODIES.get(value.type)?.safeParse(value).error?.issues[0];
    if (issue) context.addIssue({ code: "custom", path: issue.path, message: issue.message });
  });

const exportSchema = z
  .object({
    workflowId: text,
    agent: text,
    actorId: text.optional(),
    tenant: text.optional(),
    exportedAt: text,
    entries: z.array(entry),
    gaps: z.array(z.object({ from: z.int().min(1), to: z.int().min(1) })),
    blobs: z.record(text, z.base64()),
    missingBlobs: z.array(text),
  })
  .superRefine(({ entries, gaps }, context) => {
    const gapEnds = new Map(gaps.map(({ from, to }) => [from, Math.max(from, to)]));
    let next = 1;
    for (const [index, { seq }] of entries.entries()) {
      while (gapEnds.has(next)) next = (gapEnds.get(next) as number) + 1;
      if (seq !== next++) {
        return context.addIssue({ code: "custom", path: ["entries", index], message: `expected entry ${next - 1}` });
      }
    }
  });
