import { hashOf } from "../../core/base/hash.ts";
import { type Json, jsonBytes } from "../../core/base/json.ts";
import { HOOK_LIMITS, type HookName } from "../../core/define/hooks.ts";
import { failure, type Outcome } from "../../core/journal/outcome.ts";
import type { MadeCall, WantedCall } from "../../core/wire/hooks.ts";
import { type Conversation, firstRunIdOf, type Turn } from "../state.ts";
import { executeCall } from "./attempts.ts";
import type { KnownCall } from "./call.ts";
import { settleUnknown } from "./unknown.ts";

/** Makes the calls that a hook stopped at, as the model's are made. The journal gets each without its result. */
export function runHookCalls(
  conversation: Conversation,
  turn: Turn,
  { hook, wants, made }: { hook: HookName; wants: readonly WantedCall[]; made: readonly MadeCall[] },
): Promise<MadeCall[]> {
  const { journal } = conversation;
  const at = journal.head;
  const used = jsonBytes([made, wants.map(({ input }) => input)]);
  const room = Math.max(0, Math.floor((HOOK_LIMITS.bytes - used) / wants.length));

  return Promise.all(
    wants.map(async (wanted, index) => {
      const { name, key } = wanted;
      const input = firstInputOf(turn, wanted);
      const callId = `hook_${at.seq}_${index + 1}`;
      const tool = "tool" in wanted ? wanted.tool.name : name;
      // `afterTurn` runs at each end of a turn that is retried, and its calls are new each time.
      const end = hook === "afterTurn" && turn.retry ? [turn.retry.at] : [];
      const seed = hashOf(firstRunIdOf(conversation), turn.id, hook, made.length + index, ...end);
      const outcome =
        "outcome" in wanted
          ? wanted.outcome
          : await runHookCall(conversation, {
              turn,
              call: { type: "call", id: callId, tool, input },
              tool: { ...wanted.tool, holds: false },
              place: { at, seed, room, hook },
            });
      const { status, result, error, attempts, cached, fallback, input: mended } = outcome;
      const forAudit = { attempts, cached, fallback, mended };
      journal.append(turn.id, { type: "hook_call", hook, callId, tool, input, status, error, ...forAudit });
      return { name, input, key, status, result, error };
    }),
  );
}

function firstInputOf(turn: Turn, { name, key, input }: WantedCall): Json {
  if (!turn.owesBeforeTurn || key === undefined) return input;
  const first = turn.namedInputs?.find((each) => each.name === name && each.key === key);
  if (!first) turn.namedInputs = [...(turn.namedInputs ?? []), { name, key, input }];
  return first?.input ?? input;
}

/** A hook waits for nobody, so what would open a request ends the call instead. */
async function runHookCall(conversation: Conversation, known: KnownCall): Promise<Outcome> {
  const result = await executeCall(conversation, known);
  if (result.type === "approval") {
    return failure("not_approved", `Not run: a hook cannot wait for an approval. ${result.reason ?? ""}`.trim());
  }
  return result.outcome.status === "unknown" ? settleUnknown(conversation, known, result) : result.outcome;
}
