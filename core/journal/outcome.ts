import type { Json } from "../base/json.ts";
import { clip } from "../base/text.ts";
import type { StoredAttachment } from "../define/attachment.ts";
import type { ConsentNeed } from "../wire/consent.ts";
import type { Links } from "../wire/paused.ts";
import type { ForUndo } from "../wire/undo.ts";
import type { WakeWish } from "../wire/wakeup.ts";
import type { Deeds, KeySource } from "./entries.ts";

export type CallStatus = "ok" | "error" | "invalid" | "denied" | "cancelled" | "unknown" | "running";

/** Each way that a call can fail, with the status that it gives. */
const STATUS_OF = {
  unknown_tool: "invalid",
  invalid_arguments: "invalid",
  refused: "denied",
  rate_limited: "denied",
  not_approved: "denied",
  already_done: "denied",
  failed: "error",
  timeout: "error",
  unavailable: "error",
  bad_result: "error",
  cancelled: "cancelled",
  unknown_outcome: "unknown",
} as const satisfies Record<string, CallStatus>;

export interface CallError {
  kind: keyof typeof STATUS_OF;
  message: string;
}

export interface FailedAttempt {
  attempt: number;
  error: string;
}

/** What the key of an `idempotent` call is made from, beside its tool and arguments. */
export type KeyOrigin = [...KeySource, epoch: string];

/** How a call ended. */
export interface Outcome {
  /** `running` means that the call was admitted, and goes on elsewhere. */
  status: CallStatus;
  error?: CallError;
  /** What the model reads. */
  result?: Json;
  /** Said to the model beside the result or the error. */
  note?: string;
  attachments?: StoredAttachment[];
  /** Where the tool's whole result is, if `result` is cut or is what `toModel` made of it. */
  whole?: { json: Json } | { blob: string };
  /** Whether all that is kept of the tool's result, in `whole` or else in `result`, is a cut copy. */
  cut?: boolean;
  /** `result` is cut, and the model can page through the rest. */
  pageable?: true;
  /** The arguments that it ran with, if they are not the ones proposed. */
  input?: Json;
  /** The repairs that were made to the proposed arguments. */
  mends?: string[];
  /** Set, with `attempts`, if any attempt failed. */
  failures?: FailedAttempt[];
  attempts?: number;
  /** It failed, and its tool cannot say that it changed nothing. */
  unproven?: true;
  /** It had the idempotency key of the call with this mark, which was in doubt. That came from `origin`, not `own`. */
  sameKey?: { mark: string; origin: KeyOrigin; own: KeyOrigin } | undefined;
  /** It did not run, since its MCP server wants the user to sign in. */
  consent?: ConsentNeed | undefined;
  cached?: true;
  fallback?: true;
  /** Set if its tool has an `undo`. */
  undo?: ForUndo | undefined;
  /** The wake-ups that it asks for. The conversation takes them out before it records the outcome. */
  wishes?: WakeWish[] | undefined;
  links?: Links | undefined;
  /** For a sub-agent: its own calls with an effect. */
  deeds?: Deeds | undefined;
  /** For a script: how many of its calls took effect, by tool. A compaction keeps this line. */
  done?: string | undefined;
  /** `result` is the text of a user's message, so an edit of that message takes it back too. */
  fromMessage?: true;
}

export function failure(kind: CallError["kind"], message: string): Outcome {
  return { status: STATUS_OF[kind], error: { kind, message } };
}

export function unknownOutcome(cause: string): Outcome {
  return failure(
    "unknown_outcome",
    `The call started, but whether it took effect is unknown. Do not assume either, and do not repeat it. Cause: ${cause}`,
  );
}

/** Adds the record of failed attempts, if there are any. */
export function withFailures(outcome: Outcome, failures: FailedAttempt[], attempts = failures.length): Outcome {
  return failures.length > 0 ? { ...outcome, failures, attempts } : outcome;
}

export function withNote(outcome: Outcome, note: string): Outcome {
  return { ...outcome, note: outcome.note ? `${note} ${outcome.note}` : note };
}

/** Fills in the attempts that died before they could say why. */
export function failuresThrough(attempt: number, known: readonly FailedAttempt[]): FailedAttempt[] {
  return Array.from({ length: attempt }, (_, index) => {
    return known.find((each) => each.attempt === index + 1) ?? { attempt: index + 1, error: WORKER_LOST };
  });
}

export const WORKER_LOST = "The worker stopped or stalled.";

export function refusal(reason: string): Outcome {
  return failure("refused", `Not run: ${clip(reason, 1000)}`);
}

/** Adds a call's wake-ups to its outcome. Its conversation sets them, unless the call turns out to have failed. */
export function withWishes(outcome: Outcome, wishes: readonly WakeWish[] = []): Outcome {
  return wishes.length > 0 ? { ...outcome, wishes: [...wishes] } : outcome;
}
