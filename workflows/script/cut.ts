import { totalSize } from "../../core/journal/context.ts";
import type { ScriptCut } from "../../core/journal/entries.ts";
import { planScriptCut } from "../../core/journal/script-cut.ts";
import { type Conversation, type ConversationView, specOf, type Turn } from "../state.ts";

/** Takes the ended calls of the open step's scripts out of the context. No script's code may be running. */
export function cutScriptCalls(conversation: Conversation): void {
  const cut = plannedCut(conversation);
  if (cut) conversation.journal.append((conversation.state.turn as Turn).id, { type: "script_cut", ...cut });
}

/** How much of the context `cutScriptCalls` would take. */
export function cuttableBytes(conversation: ConversationView): number {
  const cut = plannedCut(conversation);
  if (!cut) return 0;
  const kept = new Set(cut.keep);
  return totalSize(conversation.journal.context.filter(({ seq }) => seq > cut.after && !kept.has(seq))).bytes;
}

/** At the end of a step's calls. It adds those of its scripts to the turn's count. */
export function closeScripts(conversation: Conversation, turn: Turn): void {
  cutScriptCalls(conversation);
  const count = specOf(conversation).limits.scriptCalls ? "scriptCalls" : "calls";
  for (const { made } of Object.values(turn.scripts ?? {})) turn[count] = (turn[count] ?? 0) + made;
  turn.scripts = undefined;
}

function plannedCut({ state: { turn }, journal }: ConversationView): ScriptCut | undefined {
  return turn?.scripts && turn.openReply !== undefined ? planScriptCut(journal.context, turn.openReply) : undefined;
}
