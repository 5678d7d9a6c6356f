// The HTTP API's bodies. They check what comes in, describe it in /openapi.json, and give callers their types.

import { z } from "zod";
import { COUNTS } from "../../core/base/sizes.ts";
import { listOf } from "../../core/checks/input-schemas.ts";
import { MEDIA_FORMATS, type MediaType } from "../../core/define/attachment.ts";
import { parseCursor } from "../../core/views/events.ts";
import { TITLE_LENGTH } from "../../core/wire/conversation.ts";
import {
  attachments,
  conversationId,
  cut,
  decision,
  eventSchema,
  json,
  requestSchema,
  undoReportSchema,
  usage,
} from "../schemas.ts";

export const messageId = z.string().min(1).max(COUNTS.idLength);

export const cursor = z.string().refine(parseCursor, "expected the cursor of an event, unchanged");

export const meSchema = z.object({
  id: z.string().describe("The actor's id."),
  tenant: z.string().optional(),
  authenticated: z.boolean().describe("False if the gateway has no authentication."),
  isApprover: z.boolean(),
  isOperator: z.boolean(),
  temporalUi: z
    .string()
    .optional()
    .describe("A conversation's page is at <temporalUi>/workflows/<workflowId, encoded>."),
});

export const agentsSchema = z.object({ agents: z.array(z.object({ name: z.string() })) });

const named = { agent: z.string(), id: z.string(), workflowId: z.string() };

export const conversationsSchema = z.object({
  conversations: z.array(
    z.object({
      ...named,
      title: z.string().describe("The start of its first message, unless it was renamed."),
      at: z
        .string()
        .describe(
          "When a turn last ended or a request moved, or else when it began, in ISO 8601. The newest comes first.",
        ),
      open: z.boolean().describe("False once it has ended."),
      turns: z.int(),
      requests: z.int().describe("How many wait for an answer."),
    }),
  ),
});

const whenBusy = z.enum(["queue", "steer", "interrupt"]);

const files = listOf(
  z.strictObject({
    data: z.base64(),
    mediaType: z.enum(Object.keys(MEDIA_FORMATS) as MediaType[]),
    name: z.string().max(200).optional(),
  }),
  COUNTS.attachments,
).optional();

export const sendSchema = z.strictObject({
  text: z.string(),
  messageId: messageId.optional().describe("The idempotency key: sending it again gives the same turn."),
  whenBusy: whenBusy.optional(),
  attachments: files,
  replaces: messageId.optional().describe("Edits that message: it and all after it leave the context."),
});

export const regenerateSchema = z.strictObject({
  replaces: messageId.optional().describe("The message to answer again. Default: the last."),
  text: z.string().optional().describe("New words for that message. It keeps its files."),
  messageId: messageId.optional().describe("The idempotency key, and the id of the new turn."),
});

const title = z.string().min(1).max(TITLE_LENGTH);

export const forkSchema = z.strictObject({
  id: conversationId.describe("Your id for the new conversation."),
  before: messageId.optional().describe("The first message to leave out."),
  title: title.optional(),
});

const pastCall = z.strictObject({
  tool: z.string(),
  input: z.record(z.string(), json),
  result: json.optional(),
  error: z.string().optional().describe("In place of a result, if the call failed."),
});

export const importSchema = z.strictObject({
  messages: listOf(
    z.discriminatedUnion("role", [
      z.strictObject({
        role: z.literal("user"),
        text: z.string(),
        id: messageId.optional(),
        attachments: files,
        at: z.iso.datetime({ offset: true }).optional(),
      }),
      z.strictObject({
        role: z.literal("assistant"),
        text: z.string().optional(),
        calls: listOf(pastCall, COUNTS.callsInReply).optional(),
      }),
    ]),
    COUNTS.listItems,
  ),
});

export const renameSchema = z.strictObject({ title });

export const namedSchema = z.object(named);

export const sentSchema = z.object({ ...named, messageId: z.string() });

export const turnSchema = z.object({
  ended: z.boolean().describe("If false, ask again. There are no other fields then."),
  text: z.string().optional(),
  output: json.optional().describe("The validated value, if the agent has an `output` schema."),
  calls: z
    .array(
      z.object({
        id: z.string(),
        tool: z.string(),
        input: json,
        status: z.string(),
        parentCallId: z.string().optional(),
      }),
    )
    .optional(),
  steps: z.int().optional(),
  usage: usage.optional(),
  cut,
  undo: undoReportSchema.optional().describe("Set if calls were to be undone."),
  error: z
    .object({ reason: z.string(), message: z.string() })
    .optional()
    .describe("Set if it ended without an answer."),
});

export const transcriptSchema = z.object({
  ...named,
  events: z.array(eventSchema).describe("Durable events only."),
  cursor: z.string().optional().describe("Pass it as `after`, for the next page or to follow."),
  earlier: z.string().optional().describe("With `last`, if there are earlier turns. Pass it as `before`."),
  speaker: z.string().optional().describe("With `last` and no `before`: the agent that has the conversation now."),
  more: z.boolean().describe("Another page may follow."),
  requests: z.array(requestSchema).describe("Those that are open now."),
  queued: z
    .array(z.object({ messageId: z.string(), text: z.string(), attachments, whenBusy, at: z.string() }))
    .describe("The messages that wait for a turn now, the next one first."),
});

export const statusSchema = z.object({
  title: z.string().optional(),
  open: z.boolean().describe("False once it has ended."),
  stalled: z.boolean().describe("It has work that no worker has taken or reported on for a few seconds."),
});

export const callsSchema = z.object({
  calls: z.array(
    z.object({
      callId: z.string(),
      tool: z.string(),
      turn: z.string(),
      kind: z.string().describe("background, agent or call."),
    }),
  ),
});

export const cancelSchema = z.strictObject({
  messageId: messageId
    .optional()
    .describe("Stops this message's turn, or withdraws it, even before it arrives. Default: the turn that is running."),
});

export const retrySchema = z.strictObject({ messageId: messageId.describe("The message whose turn has failed.") });

export const inboxSchema = z.object({
  requests: z.array(
    z.object({
      workflowId: z.string(),
      agent: z.string(),
      owner: z.string().describe("The id of the actor whose conversation it is."),
      request: requestSchema,
    }),
  ),
  cursor: z.string().optional().describe("Set if more follow. Pass it as `after`."),
  incomplete: z
    .literal(true)
    .optional()
    .describe("A conversation that may hold a request cannot be read. The gateway's log names it."),
});

export const decisionSchema = z.object({
  ...decision,
  result: json.optional(),
  at: z.string().describe("When it was made, in ISO 8601."),
});

export const limitsSchema = z.object({
  textBytes: z.int().describe("A message's text, as JSON."),
  uploadBytes: z.int().describe("The whole body of a message with attachments, which are in base64."),
});

export const deletedSchema = z.object({
  done: z.boolean().describe("False while the deletion is still under way."),
  kept: z.array(z.object({ what: z.string(), why: z.string().optional() })).optional(),
});

export const doneSchema = z.object({ ok: z.literal(true) });

export type Me = z.infer<typeof meSchema>;
export type Agents = z.infer<typeof agentsSchema>;
export type Conversations = z.infer<typeof conversationsSchema>;
export type Send = z.infer<typeof sendSchema>;
export type Sent = z.infer<typeof sentSchema>;
export type TurnResult = z.infer<typeof turnSchema>;
export type Transcript = z.infer<typeof transcriptSchema>;
export type Status = z.infer<typeof statusSchema>;
export type RunningCalls = z.infer<typeof callsSchema>;
export type Limits = z.infer<typeof limitsSchema>;
export type KnownDecision = z.infer<typeof decisionSchema>;
export type Inbox = z.infer<typeof inboxSchema>;
