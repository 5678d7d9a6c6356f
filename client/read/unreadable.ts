import { functionOption } from "../../core/checks/options.ts";

/** A workflow that a list left out, since it cannot be decrypted. Nothing says whose it is. */
export interface Unreadable {
  workflowId: string;
  /** Names the key, where that is known. */
  reason: string;
}

export interface UnreadableOptions {
  /** Hears of each workflow that may match, and cannot be read. Default: a process warning. */
  onUnreadable?: ((unreadable: Unreadable) => void) | undefined;
}

export const onUnreadableInput = functionOption.optional();

export function warnOfUnreadable({ workflowId, reason }: Unreadable): void {
  const message = `${workflowId} is left out of a list, since it cannot be read. ${reason}`;
  process.emitWarning(message, { code: "OUTLAST_UNREADABLE" });
}
