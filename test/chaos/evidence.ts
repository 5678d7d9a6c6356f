import type { AuditRecord } from "outlast/client";
import { type EventOf, ofType } from "../support/events.ts";
import type { History } from "../support/history.ts";
import type { Ledger, Report } from "./ledger.ts";
import { opOf, type Settlement } from "./operator.ts";
import { messageOf } from "./script.ts";
import type { Witness } from "./witness.ts";

/** All that is known of one conversation at the end. */
export interface Evidence extends Witness {
  histories: History[];
  calls: Call[];
  /** Effects of this conversation that belong to none of its calls. */
  strays: string[];
  /** Its own, and those of its sub-agents. */
  records: AuditRecord[];
  settlements: Settlement[];
}

interface Call {
  op: string;
  tool: string;
  callId: string;
  turn: string;
  ends: EventOf<"call_finished">[];
  /** It was reported as done after it had ended. */
  isResolved: boolean;
  /** A reset took back some of its turn. */
  wasReset: boolean;
  /** What the ledger has of this call. */
  effects: Report[];
  /** What it has of other calls for the same effect. */
  others: Report[];
}

export function evidenceOf(
  witness: Witness,
  histories: History[],
  { ledger, records, settlements }: Pick<Evidence, "records" | "settlements"> & { ledger: Ledger },
): Evidence {
  const { workflowId, messages, transcript } = witness;
  const calls = ofType(transcript, "call_started").map((started) => callOf(started, witness, ledger));
  const sent = new Set(messages.map(({ id }) => id));
  const claimed = new Set(calls.flatMap(({ effects }) => effects));
  const isOwn = (effect: Report) =>
    effect.workflowId ? effect.workflowId === workflowId : sent.has(messageOf(effect.op));
  const strays = [...ledger.effects.values()].flat().filter((effect) => isOwn(effect) && !claimed.has(effect));
  return {
    ...witness,
    histories,
    calls,
    strays: strays.map(({ op }) => op),
    records: records.filter(({ conversation, root }) => [conversation, root].includes(workflowId)),
    settlements: settlements.filter((settlement) => settlement.workflowId === workflowId),
  };
}

function callOf(started: EventOf<"call_started">, { workflowId, resets, transcript }: Witness, ledger: Ledger): Call {
  const { tool, callId, turn } = started;
  const [op, wasReset] = [opOf(started), resets.includes(turn)];
  const isAbout = (event: { callId: string }) => event.callId === callId;
  const reports = ledger.effects.get(op) ?? [];
  // A cached result stands for another call's, and a reset may change a call's id.
  const isOwn = (report: Report) =>
    !report.callId ||
    tool === "look_cached" ||
    (report.workflowId === workflowId && (wasReset || report.callId === callId));
  return {
    op,
    tool,
    callId,
    turn,
    ends: ofType(transcript, "call_finished").filter(isAbout),
    isResolved: ofType(transcript, "call_resolved").some(isAbout),
    wasReset,
    effects: reports.filter(isOwn),
    others: reports.filter((report) => !isOwn(report)),
  };
}
