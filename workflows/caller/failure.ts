import { ApplicationFailure } from "@temporalio/workflow";
import type { TurnErrorReason } from "../../core/journal/turn-error.ts";
import type { Answer } from "../../core/views/answer.ts";

/** May gain members. `conflict` means that the id has been used for another message or actor. */
export type AgentFailureReason = TurnErrorReason | "invalid_input" | "conflict";

/** `runAgent` has no answer. Uncaught, it fails the workflow, as an ApplicationFailure whose type is the reason. */
export class AgentFailure extends ApplicationFailure {
  readonly reason: AgentFailureReason;
  /** What the turn did before it ended, if that is known: its calls, steps and usage. */
  readonly partial: Answer | undefined;

  constructor(
    reason: AgentFailureReason,
    message: string,
    { partial, cause }: { partial?: Answer; cause?: Error } = {},
  ) {
    super(message, reason, reason === "invalid_input" || reason === "conflict", undefined, cause);
    this.reason = reason;
    this.partial = partial;
  }
}
