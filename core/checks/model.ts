import { z } from "zod";
import { countOption, optionsObject, retryOption, timeoutOption } from "./options.ts";

const perMillion = z.number().min(0);
const perMinute = z.number().min(1).optional();

/** The checks for ModelOptions. A provider adds its own options to these. */
export const modelOptionsShape = {
  toolCalling: z.enum(["auto", "native", "prompt"]).optional(),
  contextWindow: z.int().min(256).optional(),
  maxTokens: countOption.optional(),
  temperature: z.number().min(0).max(2).optional(),
  timeout: timeoutOption.optional(),
  idleTimeout: timeoutOption.optional(),
  retry: retryOption.optional(),
  quota: optionsObject({ tokensPerMinute: perMinute, requestsPerMinute: perMinute })
    .refine(
      (quota) => (quota.tokensPerMinute ?? quota.requestsPerMinute) !== undefined,
      "expected tokensPerMinute, requestsPerMinute or both",
    )
    .optional(),
  price: optionsObject({
    input: perMillion,
    output: perMillion,
    cacheRead: perMillion.optional(),
    cacheWrite: perMillion.optional(),
  }).optional(),
};

export const modelIdOption = z
  .string({ error: "expected the model's id" })
  .regex(/^\S(.{0,2046}\S)?$/, "expected the model's id, with no space around it");

/** Refuses a user or password in the URL, which would end up in error messages. */
export const httpUrlOption = z
  .string({ error: "expected an http:// or https:// URL" })
  .refine((url) => /^https?:\/\/[^/@]+(\/|$)/i.test(url) && URL.canParse(url), {
    error: "expected an http:// or https:// URL, with no user or password in it",
  });
