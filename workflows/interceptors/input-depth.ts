// Checks each input's depth before its handler does, in every workflow. A handler that ran out of stack would fail
// its task for ever. Temporal has limited the input's size already.
import { patched, type WorkflowInterceptors } from "@temporalio/workflow";
import { isDeeperThan } from "../../core/base/json.ts";
import { INPUT } from "../../core/base/sizes.ts";
import type { Message } from "../../core/wire/conversation.ts";
import { refusal } from "../errors.ts";

/** Workflows signal to each other what was once an input, inside a few more levels. */
const RELAYED_DEPTH = 5 * INPUT.depth;

export function interceptors(): WorkflowInterceptors {
  return {
    inbound: [
      {
        validateUpdate(input, next) {
          if (isDeeperThan(INPUT.depth, input.args[0])) throw tooDeep();
          next(input);
        },
        // A throw here would fail the workflow task, and not only the query.
        handleQuery: (input, next) =>
          isDeeperThan(INPUT.depth, input.args[0]) ? Promise.reject(tooDeep()) : next(input),
        handleSignal(input, next) {
          const isMessage = input.signalName === "send";
          const isTooDeep = isDeeperThan(isMessage ? INPUT.depth : RELAYED_DEPTH, input.args[0]);
          if (!isTooDeep || !patched("input-depth")) return next(input);
          return isMessage ? next({ ...input, args: [envelopeOf(input.args[0] as Message)] }) : Promise.resolve();
        },
      },
    ],
  };
}

function tooDeep(): Error {
  return refusal("invalid_input", `The argument is nested more than ${INPUT.depth} levels deep.`);
}

/** A message with no text is refused as malformed, and its sender can ask about that by these ids. */
function envelopeOf({ id, actor }: Partial<Message>): object {
  const named = Object.entries(actor ?? {}).filter(([, value]) => typeof value === "string");
  return { id: typeof id === "string" ? id : undefined, actor: Object.fromEntries(named) };
}
