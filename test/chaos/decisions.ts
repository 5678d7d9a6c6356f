import { setTimeout as delay } from "node:timers/promises";
import type { Request } from "outlast";
import type { Conversation } from "outlast/client";
import type { Arena } from "./arena.ts";
import { opOf } from "./operator.ts";
import { hasCode, persist } from "./persist.ts";
import { randomOf } from "./random.ts";
import type { Witness } from "./witness.ts";

/** Answers a request that a turn waits for. Two people answer each approval at once, and disagree. */
export async function decide(
  arena: Arena,
  [one, other]: Conversation[],
  { request, witness }: { request: Request; witness: Witness },
): Promise<void> {
  const op = opOf(request);
  const random = randomOf(arena.seed, op);
  const as = async (by: string, pauseMs: number, answer: (who: { by: string }) => Promise<void>) => {
    await delay(pauseMs);
    try {
      await persist(arena, () => answer({ by }));
      witness.decisions.push({ requestId: request.id, by });
    } catch (error) {
      if (!hasCode(error, "already_answered")) throw error;
    }
  };
  if (request.kind === "unknown") {
    return as("supervisor", 0, (who) => one!.settle(request.id, { ...who, happened: arena.ledger.audit(op) }));
  }
  if (request.kind === "result") {
    await arena.ledger.take({ point: "after the effect", tool: request.tool, op, key: request.id });
    return as("webhook", random.below(400), (who) => other!.resolve(request.id, op, who));
  }
  // Only the repeat of a call that may have taken effect has a reason, and nobody approves that.
  const isRepeat = request.reason !== undefined;
  if (isRepeat) arena.count("repeats that needed an approval");
  await Promise.all([
    isRepeat || as("approver", random.below(200), (who) => one!.approve(request.id, who)),
    as("denier", random.below(400), (who) => other!.deny(request.id, who)),
  ]);
}
