import { z } from "zod";
import { countOption, optionsObject, retryOption, timeoutOption } from "./options.ts";

const perMillion = z.number().min(0);

/** The checks for ModelOptions. A provider adds its own options to these. */
export const modelOptionsShape = {
  toolCalling: z.enum(["auto", "native", "prompt"]).optional(),
  contextWindow: z.int().min(256).optional(),
  maxTokens: countOption.optional(),
  temperature: z.number().min(0).max(2).optional(),
  timeout: timeoutOption.optional(),
  idleTimeout: timeoutOption.optional(),
  retry: retryOption.optional(),
  price: optionsObject({
    input: perMillion,
    output: perMillion,
    cacheRead: perMillion.optional(),
    cacheWrite: perMillion.optional(),
  }).optional(),
};
