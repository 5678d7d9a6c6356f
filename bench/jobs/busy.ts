import type { Turn } from "outlast/client";
import type { Rig } from "../rig.ts";

/** Resolves once the turn is inside a model call ("stall …") or a tool call ("wait …") that goes on and on. */
export async function startBusyTurn(rig: Rig, text: string): Promise<Turn> {
  const turn = await rig.newChat().send(text);
  for await (const { type } of turn.events()) if (type === "text_delta" || type === "call_progress") break;
  return turn;
}
