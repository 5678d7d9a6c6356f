import { z } from "zod";
import { jsonBytes } from "../base/json.ts";
import { AGENT_NAME } from "../base/names.ts";
import { COUNTS, SIZES } from "../base/sizes.ts";
import { formatBytes } from "../base/text.ts";
import { isDuration, toMs } from "../base/time.ts";
import { PRIORITIES } from "../wire/quota.ts";
import { SCHEDULE_LIMITS } from "../wire/schedule.ts";
import { cronProblem } from "./cron.ts";
import { bounded, jsonObject } from "./input-schemas.ts";
import { durationOption, functionOption, optionsObject, retryOption } from "./options.ts";

const { nameLength, messageBytes, memory } = SCHEDULE_LIMITS;
const NAME = new RegExp(`^[^\\s\\p{C}]{1,${nameLength}}$`, "u");
const NAME_RULE = `a schedule's name has 1 to ${nameLength} characters, with no spaces`;

export const scheduleName = z
  .string({ error: NAME_RULE })
  .refine((name) => NAME.test(name) && name.length <= nameLength, NAME_RULE);

const shape = {
  agent: z.string().regex(AGENT_NAME, "expected an agent's name"),
  cron: z.string().superRefine((line, context) => {
    const message = cronProblem(line);
    if (message) context.addIssue({ code: "custom", message });
  }),
  timeZone: z
    .string()
    .refine(isZoneName, 'expected an IANA time zone in its own letter case, like "Asia/Tokyo"')
    .optional(),
  message: z
    .string()
    .regex(/\S/, "expected the text that each run is sent")
    .refine((text) => jsonBytes(text) <= messageBytes, `expected at most ${formatBytes(messageBytes)}`),
  actor: optionsObject({
    id: z.string().regex(/\S/, "expected an id").max(COUNTS.idLength),
    tenant: z.string().regex(/\S/, "expected a tenant's name").max(COUNTS.idLength).optional(),
    issuer: z.string().min(1).optional(),
    claims: jsonObject.optional(),
    token: z.never({ error: "a schedule keeps no token. Supply one from the config's `credentials`." }).optional(),
  })
    .refine((actor) => jsonBytes(actor) <= SIZES.actor, `an actor takes at most ${formatBytes(SIZES.actor)}`)
    .optional(),
  jitter: durationOption.optional(),
  priority: z.enum(PRIORITIES).optional(),
  overlap: z.enum(["skip", "queue", "replace"]).optional(),
  catchUp: durationOption
    .refine((value) => !isDuration(value) || toMs(value) >= 10_000, 'expected at least "10s"')
    .optional(),
  deadline: durationOption.optional(),
  memory: z.int().min(0).max(memory).optional(),
  resultRetry: retryOption.optional(),
};

/** For `client.schedules.set`. */
export const scheduleOptions = bounded(
  optionsObject({
    ...shape,
    onResult: z.never({ error: "Temporal cannot keep a function. Put onResult on the agent." }).optional(),
  }),
);

export const schedulesOption = z.record(
  scheduleName,
  optionsObject({ ...shape, onResult: functionOption.optional() }),
  {
    error: (issue) => (issue.code === "invalid_key" ? NAME_RULE : undefined),
  },
);

export function checkScheduledAgents(
  { agents, schedules = {} }: { agents: unknown; schedules?: Record<string, { agent: string }> | undefined },
  context: z.RefinementCtx,
): void {
  const names = Object.keys(agents as object);
  for (const [name, { agent }] of Object.entries(schedules)) {
    const message = `there is no agent "${agent}". The config has: ${names.join(", ")}.`;
    if (!names.includes(agent)) context.addIssue({ code: "custom", path: ["schedules", name, "agent"], message });
  }
}

/** Stricter than Intl, since Temporal refuses an offset, an abbreviation and the wrong letter case. */
function isZoneName(name: string): boolean {
  try {
    const { timeZone } = new Intl.DateTimeFormat("en", { timeZone: name }).resolvedOptions();
    const isMiscased = timeZone !== name && timeZone.toLowerCase() === name.toLowerCase();
    return /^(UTC|GMT|[A-Z]\w*(\/[A-Z][\w+-]*)+)$/.test(name) && !isMiscased;
  } catch {
    return false;
  }
}
