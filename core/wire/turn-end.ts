export const TURN_END_WORKFLOW_TYPE = "outlastTurnEnd";

export const TURN_END_LIMITS = {
  calls: 1000,
  /** For the arguments of all calls. With the text, an ending stays under `SIZES.offload`. */
  inputBytes: 256 * 1024,
  /** For one attempt at `onTurnEnd`. */
  timeoutMs: 60_000,
} as const;
