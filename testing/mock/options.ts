import { z } from "zod";
import { countOption, optionsObject } from "../../core/checks/options.ts";
import { FLAVOURS } from "./openai/flavours.ts";
import type { MockFlavour } from "./types.ts";

const positive = z.number().positive().optional();
const words = z.array(z.string().min(1)).optional();

export const mockOptions = optionsObject({
  port: z.int().min(0).max(65_535).optional(),
  contextWindow: countOption.optional(),
  guardrail: optionsObject({
    block: words,
    mask: words,
    unreachable: z.boolean().optional(),
    throttles: z.int().min(0).optional(),
  }).optional(),
  quota: optionsObject({ requestsPerMinute: positive, tokensPerMinute: positive, burstSeconds: positive }).optional(),
  record: z.boolean().optional(),
  flavour: z.enum(Object.keys(FLAVOURS) as MockFlavour[]).optional(),
  toolSupport: z.boolean().optional(),
  refusalText: z.string().min(1).optional(),
  aliases: z.record(z.string(), z.string()).optional(),
});

const text = z.string().optional();
const tokens = z.number().optional();
const reasoning = z.union([z.string(), optionsObject({ redacted: z.string() })]);
const FAULTS = [
  ...["throttle", "unavailable", "overflow", "denied", "internal", "timeout", "bad_credentials", "no_credit"],
  ...["cut", "stall", "exception", "half_frame", "bad_crc", "reset", "drop", "hang"],
];
const QUIRKS = [
  ...["repeated_call", "repeated_arguments", "cumulative_arguments", "no_finish_reason", "unopened_think"],
  ...["thinking_parts", "groq_usage", "cache_outside_prompt", "cache_write_as_read"],
];
const status = z.int().min(200).max(599);

export const replyParts = optionsObject({
  text,
  stream: z
    .custom((value) => Symbol.asyncIterator in Object(value), { error: "expected an async iterable of strings" })
    .optional(),
  reasoning: z.union([reasoning, z.array(reasoning)]).optional(),
  calls: z
    .array(optionsObject({ tool: z.string(), input: z.unknown().optional(), arguments: text, id: text }))
    .optional(),
  stop: text,
  usage: optionsObject({
    inputTokens: tokens,
    outputTokens: tokens,
    cacheReadTokens: tokens,
    cacheWriteTokens: tokens,
  }).optional(),
  fault: z
    .union(
      [
        z.enum(FAULTS),
        optionsObject({ status, type: text, message: text, retryAfter: z.union([z.number(), z.string()]).optional() }),
        optionsObject({ exception: z.string(), message: text, first: z.boolean().optional() }),
      ],
      { error: `expected { status, … }, { exception, … } or one of: ${FAULTS.join(", ")}` },
    )
    .optional(),
  quirk: z.enum(QUIRKS).optional(),
  raw: optionsObject({
    status: status.optional(),
    errorType: text,
    headers: z.record(z.string(), z.string()).optional(),
    eventStream: z.union([z.string(), z.instanceof(Uint8Array)]).optional(),
    body: z.unknown().optional(),
  }).optional(),
});
