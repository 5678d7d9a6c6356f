/** A time at which a conversation starts a turn by itself. */
export interface Wakeup {
  /** Also the message id of the turn that it starts. */
  id: string;
  /** In ISO 8601. */
  at: string;
  message: string;
  /** The call that set it. */
  callId: string;
}

/** What a call asks of its conversation. It travels in the call's outcome, so only one attempt's wishes count. */
export type WakeWish = { message: string } & ({ afterMs: number } | { atMs: number });

export const WAKE_MESSAGE_LENGTH = 1000;
/** The most that `limits.wakeups` may be, so that all of them fit in a rollover. */
export const MOST_WAKEUPS = 50;
