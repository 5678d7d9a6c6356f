/** The user message that a call serves. A sub-agent, and a turn that a background result starts, serve their caller's. */
export interface Serves {
  /** The first run of the conversation at the top. A reset keeps it, and a new conversation with the same id does not. */
  conversation: string;
  message: string;
}

/** One attempt's entry in the claim on an effect. */
export interface HolderRef {
  /** The claim's workflow id. */
  claim: string;
  holder: string;
}

/** What the idempotency keys of a user message's calls are made from. */
export interface EffectOrder {
  /** How many steps have had an effect. */
  steps: number;
  /** The marks of the calls that no other effect has followed, each with the value of `steps` that it first ran under. */
  latest: Record<string, number>;
}
