import { hashOf } from "../base/hash.ts";
import { clip } from "../base/text.ts";
import {
  type Call,
  callsStartedBy,
  type Entry,
  type EntryOf,
  entriesOf,
  type LateOutcome,
} from "../journal/entries.ts";
import type { Outcome } from "../journal/outcome.ts";
import type { Decision, Request } from "../journal/request.ts";
import { undoNameOf } from "../journal/undo.ts";
import type { AuditFact, Unaudited } from "../wire/audit.ts";

const LONGEST_TEXT = 2000;

type Audited = EntryOf<"outcome" | "result" | "hook_call" | "late_outcome" | "decision" | "undo">;
type Body = Omit<AuditFact, "id" | "at" | "turn">;

/** Audit records for the entries past `after`. The earlier entries supply each call's arguments and approver. */
export function factsOf(entries: readonly Entry[], { scope, origin, after }: Unaudited): AuditFact[] {
  const due = entries.filter((entry): entry is Audited => entry.seq > after && isAudited(entry, scope));
  const lookups = lookupsOf(due.length > 0 ? entries : []);
  return due.map((entry) => ({
    id: hashOf(origin, entry.hash),
    at: new Date(entry.at).toISOString(),
    turn: entry.turn,
    ...bodyOf(entry, lookups),
  }));
}

/** A decision on a sub-agent's request is in each ancestor's journal too. Only the root conversation audits it. */
export function isAudited(entry: Entry, { root }: Unaudited["scope"]): boolean {
  const { type, origin } = entry;
  if (origin) return false;
  if (type === "undo") return entry.by !== undefined;
  if (type === "decision") return root === undefined;
  return type === "outcome" || type === "result" || type === "hook_call" || type === "late_outcome";
}

export function approverOf({ by, requestId }: Decision): Pick<AuditFact, "approver" | "requestId"> {
  return { approver: clip(by, LONGEST_TEXT), requestId };
}

interface Lookups {
  calls: Map<string, Call>;
  requests: Map<string, Request>;
  /** By call id. */
  approvals: Map<string, Request>;
  decisions: Map<string, Decision>;
}

function lookupsOf(entries: readonly Entry[]): Lookups {
  const calls = entries.flatMap(callsStartedBy);
  const requests = entriesOf(entries, "request").map(({ request }) => request);
  const approvals = requests.filter(({ kind, agent }) => kind === "approval" && !agent);
  return {
    calls: new Map(calls.map((call) => [call.id, call])),
    requests: new Map(requests.map((request) => [request.id, request])),
    approvals: new Map(approvals.map((request) => [request.callId, request])),
    decisions: new Map(entriesOf(entries, "decision").map(({ decision }) => [decision.requestId, decision])),
  };
}

function bodyOf(entry: Audited, lookups: Lookups): Body {
  switch (entry.type) {
    case "decision":
      return decisionOf(entry.decision, lookups.requests.get(entry.decision.requestId));
    case "late_outcome":
      return lateFactOf(entry, callOf(entry, lookups));
    case "undo": {
      const by = entry.by as NonNullable<typeof entry.by>;
      return { kind: "call", callId: by.callId, tool: undoNameOf(entry.tool), input: entry.input, ...endOf(by) };
    }
    case "hook_call": {
      const { callId, tool, hook, input, mended } = entry;
      return { kind: "call", callId, tool, hook, input: mended ?? input, ...endOf(entry) };
    }
    default:
      return { kind: entry.status === "running" ? "background" : "call", ...callOf(entry, lookups), ...endOf(entry) };
  }
}

/** The record of an outcome that came late. `call` has the call's arguments and approver, if they are known. */
export function lateFactOf({ callId, tool, error, decision }: LateOutcome, call: Partial<Body>): Body {
  if (decision) return decisionOf(decision, { callId, tool, input: call.input });
  return { kind: "late", callId, tool, ...call, status: error ? "error" : "ok", error: error?.kind };
}

function callOf(
  { callId, tool, input }: Pick<EntryOf<"outcome">, "callId" | "tool" | "input">,
  { calls, approvals, decisions }: Lookups,
): Partial<Body> {
  const [call, request] = [calls.get(callId), approvals.get(callId)];
  const decision = request && decisions.get(request.id);
  // The journal has no arguments for a call whose arguments could not be read.
  const proposed = call?.problem ? undefined : call?.input;
  return {
    callId,
    tool,
    input: input ?? decision?.input ?? request?.input ?? proposed,
    ...(decision && approverOf(decision)),
  };
}

export function endOf({ status, error, attempts, cached, fallback }: Omit<Outcome, "input">): Omit<Body, "kind"> {
  return { status, error: error?.kind, attempt: attempts ?? 1, cached, fallback };
}

function decisionOf(decision: Decision, request: Pick<Body, "callId" | "tool" | "input"> | undefined): Body {
  const { verdict, reason, input, happened } = decision;
  const edited = verdict === "approved" && input !== undefined;
  return {
    kind: "decision",
    callId: request?.callId,
    tool: request?.tool,
    status: verdict,
    ...approverOf(decision),
    reason: typeof reason === "string" ? clip(reason, LONGEST_TEXT) : undefined,
    edited: edited || undefined,
    happened: verdict === "settled" ? happened : undefined,
    input: edited ? input : request?.input,
  };
}
