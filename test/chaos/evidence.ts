import type { Json } from "outlast";
import type { AuditRecord } from "outlast/client";
import { type EventOf, ofType } from "../support/events.ts";
import type { History } from "../support/history.ts";
import type { Arena } from "./arena.ts";
import { isReporting, isUndo, type Report } from "./ledger.ts";
import { opOf, type Settlement } from "./operator.ts";
import { messageOf } from "./script.ts";
import type { Witness } from "./witness.ts";

/** All that is known of one conversation at the end. */
export interface Evidence extends Witness {
  histories: History[];
  /** The model's, and those of its scripts and of hooks. */
  calls: Call[];
  /** What the ledger has of its undos. */
  undos: Report[];
  /** What `onResult` was given, each time. */
  deliveries: { key: string; text: string }[];
  /** Effects of this conversation that belong to none of its calls. */
  strays: string[];
  /** Its own, and those of its sub-agents. */
  records: AuditRecord[];
  settlements: Settlement[];
}

interface Call {
  /** Empty for a tool that does not report to the ledger. */
  op: string;
  tool: string;
  input: Json;
  callId: string;
  turn: string;
  parentCallId: string | undefined;
  ends: Pick<EventOf<"call_finished">, "status" | "error" | "result" | "cached">[];
  /** It began while workers of the last release ran. Those take no claim, and list no unknown outcome. */
  isEarly: boolean;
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
  { arena, records, settlements }: Pick<Evidence, "records" | "settlements"> & { arena: Arena },
): Evidence {
  const { ledger } = arena;
  const { workflowId, messages, transcript } = witness;
  const starts = [...ofType(transcript, "call_started"), ...ofType(transcript, "hook_called")];
  const calls = starts.map((started) => callOf(started, witness, arena));
  const sent = new Set(messages.map(({ id }) => id));
  const claimed = new Set(calls.flatMap(({ effects }) => effects));
  const isOwn = (effect: Report) =>
    effect.workflowId ? effect.workflowId === workflowId : sent.has(messageOf(effect.op));
  const others = [...ledger.effects.values()].flat().filter((effect) => isOwn(effect) && !claimed.has(effect));
  return {
    ...witness,
    histories,
    calls,
    strays: others.filter(({ tool }) => !isUndo(tool)).map(({ op }) => op),
    undos: others.filter(({ tool }) => isUndo(tool)),
    deliveries: ledger.reports.flatMap((each) =>
      each.point === "result" && each.workflowId === workflowId ? each : [],
    ),
    records: records.filter(({ conversation, root }) => [conversation, root].includes(workflowId)),
    settlements: settlements.filter((settlement) => settlement.workflowId === workflowId),
  };
}

function callOf(
  started: EventOf<"call_started" | "hook_called">,
  { workflowId, resets, transcript }: Witness,
  { ledger, lastRelease }: Arena,
): Call {
  const { tool, input, callId, turn } = started;
  const [op, wasReset] = [isReporting(tool) ? opOf(started) : "", resets.includes(turn)];
  const isAbout = (event: { callId: string }) => event.callId === callId;
  const reports = ledger.effects.get(op) ?? [];
  const before = transcript.slice(
    0,
    transcript.findIndex((event) => event.turn === turn),
  );
  const isOfEarlierTurn = (report: Report) =>
    ofType(before, "call_started").some((each) => each.callId === report.callId);
  // A cached result stands for another call's, and a reset may change a call's id.
  const isOwn = (report: Report) =>
    !report.callId ||
    tool === "look_cached" ||
    (report.workflowId === workflowId && ((wasReset && !isOfEarlierTurn(report)) || report.callId === callId));
  return {
    op,
    tool,
    callId,
    turn,
    input,
    parentCallId: started.type === "call_started" ? started.parentCallId : undefined,
    ends: started.type === "hook_called" ? [started] : ofType(transcript, "call_finished").filter(isAbout),
    isEarly: Date.parse(started.at) < (lastRelease?.replacedAt ?? 0),
    isResolved: ofType(transcript, "call_resolved").some(isAbout),
    wasReset,
    effects: reports.filter(isOwn),
    others: reports.filter((report) => !isOwn(report)),
  };
}
