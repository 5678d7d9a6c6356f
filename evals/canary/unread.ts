import { OutlastError } from "../../core/base/errors.ts";
import { causeOf } from "../../core/base/text.ts";
import { plural } from "../text.ts";
import type { Drawn } from "./sample.ts";

/** A conversation of the sample that could not be read, and so is in no figure. */
export interface UnreadConversation {
  workflowId: string;
  variant: string;
  error: string;
}

/**
 * Notes why `failed` could not be read. It throws once that is so for over a tenth of a variant's sample, since the
 * variant may be the cause, and the rest would then flatter it.
 */
export function noteUnread(
  unread: UnreadConversation[],
  drawn: readonly Drawn[],
  { failed, cause }: { failed: Drawn; cause: unknown },
): void {
  const error = causeOf(cause);
  unread.push({ ...failed, error });
  const count = (all: readonly Drawn[]): number => all.filter(({ variant }) => variant === failed.variant).length;
  if (count(unread) * 10 <= count(drawn)) return;
  const share = `Over a tenth of the ${plural(count(drawn), "conversation")} on ${failed.variant} cannot be read`;
  throw new OutlastError(`${share}, which is too many for a fair comparison. ${failed.workflowId}: ${error}`, {
    cause,
  });
}
