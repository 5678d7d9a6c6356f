import { setTimeout as delay } from "node:timers/promises";
import type { OpenRequest } from "outlast/client";
import { NEVER } from "../../core/wire/unknown.ts";
import type { Arena } from "./arena.ts";
import { isUndo, isWorkersCode } from "./ledger.ts";
import { hasCode, persist } from "./persist.ts";
import { randomOf } from "./random.ts";
import { messageOf } from "./script.ts";

export const OPERATOR = "operator";

/** A settlement that the operator sent. One whose answer was lost, or that came second, is not acknowledged. */
export interface Settlement {
  workflowId: string;
  requestId: string;
  isAcknowledged: boolean;
}

/** Settles the unknown outcomes that no turn holds. It knows only what `client.requests()` lists and the ledger says. */
export class Operator {
  readonly settlements: Settlement[] = [];
  readonly #arena: Arena;

  constructor(arena: Arena) {
    this.#arena = arena;
  }

  /** Settles about half of them while the faults fall. The rest must stay listed until their conversations have closed. */
  async workDuring(work: Promise<unknown>): Promise<void> {
    const { seed, signal, resending } = this.#arena;
    const isOver = work.then(() => true);
    while (!(await Promise.race([isOver, delay(2000, false, { signal })]))) {
      await this.settleListed((op) => !resending.has(messageOf(op)) && randomOf(seed, `operator ${op}`).chance(0.5));
    }
  }

  /** Goes through the list once, and returns what it held. */
  async settleListed(isDue: (op: string) => boolean = () => true): Promise<OpenRequest[]> {
    const listed = await persist(this.#arena, () => this.#arena.clients[0]!.requests());
    const due = listed.filter(
      (each) => each.expiresAt === NEVER && this.#isAnnounced(each) && !this.#isOwed(each) && isDue(opOf(each)),
    );
    await Promise.all(due.map((request) => this.#settle(request)));
    return listed;
  }

  /** One that `onRequest` never hears of stays on the list, and so fails the run. A held call's turn announces it. */
  #isAnnounced({ id, tool }: OpenRequest): boolean {
    return tool === "pay_held" || this.#arena.ledger.announced.has(id);
  }

  /** A worker that lives must itself deliver a result that it has, so until then the call stays on the list. */
  #isOwed(request: OpenRequest): boolean {
    const { tool, callId, input } = request;
    const { ledger, fleet, toolFleet } = this.#arena;
    const isLost = (input as { fate: string }).fate === "lost" && !isUndo(tool);
    const effect = ledger.effects.get(opOf(request))?.find((each) => each.callId === callId);
    if (!effect || isLost || !isWorkersCode(tool)) return false;
    return fleet.isAlive(effect.pid) || toolFleet.isAlive(effect.pid);
  }

  async #settle(request: OpenRequest): Promise<void> {
    const { clients, ledger, count } = this.#arena;
    const settlement = { workflowId: request.workflowId, requestId: request.id, isAcknowledged: false };
    this.settlements.push(settlement);
    const found = { by: OPERATOR, happened: ledger.audit(opOf(request)) };
    try {
      await persist(this.#arena, () => clients[0]!.conversationOf(request.workflowId).settle(request.id, found));
      settlement.isAcknowledged = true;
      count(`settled from the list: ${found.happened ? "ran" : "did not run"}`);
    } catch (error) {
      if (!hasCode(error, "already_answered")) throw error;
    }
  }
}

/** The effect of a call, or of the call that a request is about. An undo has the arguments of the call that it undoes. */
export function opOf({ tool, input }: { tool: string; input?: unknown }): string {
  const { op } = input as { op: string };
  return isUndo(tool) ? `${op}.undo` : op;
}
