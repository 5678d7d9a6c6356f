import type { Conversation } from "../state.ts";

export function stopTurn({ state, scope }: Conversation): void {
  if (!state.turn) return;
  state.turn.cancelled = true;
  scope.cancel();
}
