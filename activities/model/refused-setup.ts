import { ApplicationFailure } from "@temporalio/common";
import type { Prompt } from "../../core/define/model.ts";
import { addUsage, NO_USAGE } from "../../core/journal/usage.ts";
import type { FailureDetails } from "../../core/wire/model.ts";
import { bareProbe } from "../../models/refusals/probes.ts";
import { expectedFailure } from "../failures.ts";
import { type Generated, usageOfFailure } from "./generate.ts";

/**
 * Throws a refusal again, before the workflow leaves out a part of the conversation for it. If the provider also
 * refuses a request with nothing of the conversation, an option or the account is at fault. The failure is then `auth`,
 * which leaves nothing out.
 */
export async function checkRefusal(
  refusal: unknown,
  prompt: Prompt,
  ask: (probe: Prompt) => Promise<Generated>,
): Promise<never> {
  if (!isRejected(refusal)) throw refusal;
  const { type, usage = NO_USAGE } = await ask(bareProbe({ ...prompt, tools: [] })).then(
    (taken) => ({ type: "rejected", usage: taken.usage }),
    (error: unknown) => {
      if (!isRejected(error)) throw error;
      return { type: "auth", usage: usageOfFailure(error) };
    },
  );
  const details: FailureDetails = { usage: addUsage(usageOfFailure(refusal) ?? NO_USAGE, usage) };
  throw expectedFailure({ type, message: refusal.message, nonRetryable: true, details: [details] });
}

function isRejected(error: unknown): error is ApplicationFailure {
  return error instanceof ApplicationFailure && error.type === "rejected";
}
