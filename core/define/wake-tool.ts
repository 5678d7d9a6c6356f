import { z } from "zod";
import { ToolError } from "../base/errors.ts";
import { causeOf } from "../base/text.ts";
import type { Duration } from "../base/time.ts";
import { WAKE_MESSAGE_LENGTH } from "../wire/wakeup.ts";
import type { AnyTool, Tool, ToolOptions, WakeOptions } from "./tool.ts";

const INPUT = z.object({
  after: z.string().optional().describe('How long from now: a number and s, m, h or d, like "90m" or "3d".'),
  at: z
    .string()
    .optional()
    .describe('Or when, like "2031-05-04T09:00". With no offset, it is in the time zone of the messages\' times.'),
  message: z.string().max(WAKE_MESSAGE_LENGTH).optional().describe("What you will be told then. Say what to do."),
  cancel: z.string().optional().describe("The id of a wake-up to cancel."),
});

export type WakeToolOptions = Partial<
  Pick<ToolOptions<typeof INPUT, unknown>, "description" | "check" | "needsApproval" | "requestTimeout">
>;

const DESCRIPTION =
  "Set a wake-up, to follow up later: give `message`, and `after` or `at`. You get a new turn then, so answer now and do not wait. With no arguments it lists the wake-ups that are set.";

/** A tool with which the model sets, lists and cancels wake-ups. Each starts one automatic turn when it is due. */
export function wakeTool(options: WakeToolOptions = {}): Tool<typeof INPUT> & { wakes: true } {
  return {
    description: DESCRIPTION,
    ...options,
    input: INPUT,
    // Its activity changes nothing. The conversation acts on the outcome, and writes the result.
    effect: "read",
    wakes: true,
    run({ after, at, message }, { wake }) {
      try {
        if ([after, at, message].some((each) => each !== undefined))
          wake({ after: after as Duration | undefined, at, message } as WakeOptions);
      } catch (error) {
        throw new ToolError(causeOf(error));
      }
    },
  };
}

export function isWakeTool(tool: AnyTool): boolean {
  return "wakes" in tool;
}
