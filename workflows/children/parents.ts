import { CancellationScope, patched, sleep } from "@temporalio/workflow";
import { stopTurn } from "../inbox/inbox.ts";
import type { Conversation, ConversationView } from "../state.ts";
import { post, signalTo } from "./outbox.ts";

const CHECK_MS = { first: 5000, longest: 3_600_000 };

/** The conversations that a sub-agent works for, from its parent to the top. */
export function parentsOf({ state: { parent } }: ConversationView): string[] {
  return parent ? [...new Set([parent.workflowId, ...(parent.between ?? []), parent.root])] : [];
}

/**
 * A sub-agent's requests are answered at the top, so one whose parent was terminated would wait where no list shows it.
 * Nothing tells an abandoned child of that. Until the function returned is called, it asks, and stops if one is gone.
 */
export function watchParents(conversation: Conversation): () => void {
  const parents = parentsOf(conversation);
  if (parents.length === 0 || !patched("watch-parents")) return () => {};
  const watch = async (): Promise<never> => {
    for (let ms = CHECK_MS.first; ; ms = Math.min(ms * 2, CHECK_MS.longest)) {
      await sleep(ms, { summary: "checks that its parent is still there" });
      for (const workflowId of parents)
        post(
          conversation,
          () => signalTo(workflowId, "ping", {}),
          () => stopTurn(conversation),
        );
    }
  };
  const scope = new CancellationScope();
  scope.run(watch).catch(() => {});
  return () => scope.cancel();
}
