import { Deadline } from "../core/base/abort.ts";
import type { UndoReport } from "../core/journal/undo.ts";
import type { MessageRef } from "../core/wire/conversation.ts";
import { isNotFound } from "../temporal/grpc.ts";
import { refusalIn } from "./connection/failures.ts";
import type { Link } from "./connection/link.ts";
import { request, withTimeout } from "./connection/rpc.ts";
import { endedError } from "./connection/runs.ts";
import { acceptedTurn } from "./read/answer.ts";

/** Asks for a turn's calls to be undone, and waits until each has been undone or reported. */
export async function undoTurn(link: Link, ref: MessageRef, given: AbortSignal | undefined): Promise<UndoReport> {
  const { session, workflowId, watcher } = link;
  const send = () => session.temporal.workflow.getHandle(workflowId).executeUpdate("undo", { args: [ref] });
  const ask = (): Promise<boolean> =>
    link
      .inOrder(() => request(session, send))
      .then(
        () => true,
        (error: unknown) => (isNotFound(error) ? false : Promise.reject(refusalIn(error) ?? error)),
      );
  let isOpen = await ask();
  if (!isOpen) await withTimeout(session, (signal) => acceptedTurn(link, ref, signal));
  return new Deadline(session.closing, given).run(async (signal) => {
    for (;;) {
      const [seen, closed] = [watcher.milestones.count, watcher.closed];
      const { pending, standing, report } = await link.query("undone", ref, { signal });
      if (!pending && !standing) return report;
      if (closed || !isOpen) throw endedError(link, "Its calls can no longer be undone.");
      if (pending) await watcher.wait(watcher.milestones, seen, signal);
      // The turn was running, and had its answer before it could be stopped.
      else isOpen = await ask();
    }
  });
}
