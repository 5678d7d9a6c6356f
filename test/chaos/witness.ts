import type { ConversationEvent, Json } from "outlast";
import type { Arena } from "./arena.ts";
import { persist } from "./persist.ts";

/** What one user did and saw, for the checks. */
export interface Witness {
  workflowId: string;
  /** The conversation and its children have closed, and all that there is to see of them is gathered. */
  isWhole: boolean;
  /** The messages that were accepted, and what waiting for each one's answer gave. */
  messages: { id: string; expected: string; cancelled?: boolean | undefined; outcome: { text: string } | Error }[];
  /** The turns that the user undid. */
  undone: string[];
  /** The turns that an operator reset. */
  resets: string[];
  /** The decisions that were acknowledged. */
  decisions: { requestId: string; by: string }[];
  /** What each saw. A third is the gateway's stream. */
  followers: ConversationEvent[][];
  transcript: ConversationEvent[];
  /** What asking for each large result gave, by call id. */
  results: Record<string, Json>;
}

export function newWitness(workflowId: string): Witness {
  const lists = { messages: [], undone: [], resets: [], decisions: [], followers: [], transcript: [] };
  return { workflowId, isWhole: false, ...lists, results: {} };
}

/** Nobody talks to a sub-agent or a scheduled run, so all that there is of it is its transcript. */
export async function witnessUnattended(arena: Arena, workflowId: string): Promise<Witness> {
  const transcript = await persist(arena, () => arena.clients[0]!.conversationOf(workflowId).transcript());
  return { ...newWitness(workflowId), transcript, isWhole: true };
}
