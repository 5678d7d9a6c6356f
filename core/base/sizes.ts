const KB = 1024;

/**
 * Byte limits, as JSON. Temporal wedges a run whose payload passes 2 MB, and a rollover is one payload. These are set
 * so that everything a rollover cannot compact away fits in it together: the agent, the turn's message, one reply,
 * its requests, its results and the inbox.
 */
export const SIZES = {
  /** An agent's instructions and tool schemas. */
  agent: 192 * KB,
  /** The tools that searches have found, and that stay on offer. They are part of `agent`. */
  foundTools: 64 * KB,
  text: 256 * KB,
  /** A message's text with its inline attachments. Also the whole inbox. */
  message: 384 * KB,
  actor: 8 * KB,
  checkpoint: 16 * KB,
  decision: 160 * KB,
  /** The open requests that a memo holds, so that listing them wakes no conversation. */
  listedRequests: 4 * KB,
  reply: 256 * KB,
  /** All results of one step, which share it equally. */
  stepResults: 384 * KB,
  /** The calls in the answer of a child run that has rolled over. With the reply, they stay under `page`. */
  runCalls: 192 * KB,
  /** The live context is compacted at this size, whatever the model's window. */
  context: 1024 * KB,
  contextWithStorage: 6144 * KB,
  rollover: 1960 * KB,
  /** One query's answer. It stays under `offload`, so that a client without storage can read it. */
  page: 768 * KB,
  /** With storage, larger payloads go there. */
  offload: 1024 * KB,
} as const;

/** Limits on any one input, such as a request's body or a method's options. Its parts have tighter limits. */
export const INPUT = {
  depth: 100,
  /** `values` and `fields` are high enough for a decision of `SIZES.decision` bytes. */
  values: 100_000,
  fields: 25_000,
  /** Only for a value in memory. A body has its own limit in bytes. */
  characters: 4096 * KB,
} as const;

export const COUNTS = {
  idLength: 200,
  /** Temporal's SQL databases hold no longer one. */
  workflowIdLength: 255,
  inbox: 100,
  /** In one message. The lower limits on images and on documents are hit first, and their errors say more. */
  attachments: 100,
  /** In one request of AG-UI or to the codec server. */
  listItems: 10_000,
  callsInReply: 128,
  /** OpenAI takes no more. An agent that has more searches them. */
  toolsInRequest: 128,
  alwaysOffered: 100,
  searchResults: 8,
  foundTools: 48,
  /** In one turn, so that agents cannot pass a conversation back and forth. */
  handoffs: 5,
  /** Message ids remembered for deduplication and for `turn(messageId)`. */
  recentMessages: 1000,
  /** Refusals of messages that came by signal, remembered until their senders ask. */
  refusals: 1000,
  /** Cancels that wait for their message to arrive. */
  earlyCancels: 200,
} as const;
