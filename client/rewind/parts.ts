import { WithStartWorkflowOperation, WorkflowExecutionAlreadyStartedError } from "@temporalio/client";
import { timedOut } from "../../core/base/abort.ts";
import { ConversationError, UnavailableError } from "../../core/base/errors.ts";
import { jsonBytes } from "../../core/base/json.ts";
import { SIZES } from "../../core/base/sizes.ts";
import { WORKFLOW_TYPE } from "../../core/wire/conversation.ts";
import type { ImportPart } from "../../core/wire/rewind.ts";
import { isNotFound } from "../../temporal/grpc.ts";
import { refusalIn } from "../connection/failures.ts";
import type { Link } from "../connection/link.ts";
import { request } from "../connection/rpc.ts";
import { endedError } from "../connection/runs.ts";
import { type StartArgs, startFor, startOptions } from "../start.ts";

export type Part = Omit<ImportPart, "part" | "parts">;

/** Splits a list into parts that each fit one update. An empty list gives one empty part. */
export function inParts<T>(items: readonly T[]): T[][] {
  const parts: T[][] = [];
  let bytes = Infinity;
  for (const item of items) {
    const size = jsonBytes(item) + 1;
    if (bytes + size > SIZES.message) [bytes, parts[parts.length]] = [0, []];
    parts.at(-1)?.push(item);
    bytes += size;
  }
  return parts.length > 0 ? parts : [[]];
}

/** Starts the conversation with these parts. It ignores those that it has, so a repeat only adds what is missing. */
export async function sendParts(link: Link, start: StartArgs, parts: readonly Part[]): Promise<void> {
  const { session } = link;
  const update = (args: [ImportPart]): Promise<unknown> => {
    const startWorkflowOperation = new WithStartWorkflowOperation(
      WORKFLOW_TYPE,
      startOptions(link, startFor(link, start, args[0])),
    );
    return session.temporal.workflow
      .executeUpdateWithStart("import", { args, startWorkflowOperation })
      .catch((error) => {
        throw isNotFound(error) ? timedOut("The run closed before it took the import.") : error;
      });
  };
  try {
    for (const [index, part] of parts.entries()) {
      await request(session, () => update([{ ...part, part: index + 1, parts: parts.length }]));
    }
  } catch (error) {
    if (error instanceof WorkflowExecutionAlreadyStartedError) throw endedError(link, "Use a new conversation id.");
    if (!(error instanceof UnavailableError)) throw refusalIn(error) ?? error;
    const advice = "Some of the turns may have arrived. Making the same call again is safe.";
    throw new ConversationError("unconfirmed", `${error.message} ${advice}`, { cause: error });
  }
}
