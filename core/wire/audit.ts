import type { ActorFields } from "../base/actor.ts";
import type { Json } from "../base/json.ts";
import type { HookName } from "../define/hooks.ts";
import type { CallError, CallStatus } from "../journal/outcome.ts";
import type { Decision } from "../journal/request.ts";

/** The version of audit records, of the chains that hold them and of checkpoints. */
export const AUDIT_VERSION = 1;

export const AUDIT_WORKFLOW_TYPE = "outlastAudit";

/** Why a worker hands back the work of an audited conversation. */
export const NO_AUDIT = "This conversation is audited, and no worker with OUTLAST_AUDIT took the work.";

export const AUDIT_KINDS = ["call", "decision", "intent", "background", "late", "gap", "prune"] as const;

export interface AuditOptions {
  /** Keeps the raw arguments beside their hash: of every tool, or of those named. Default `false`. */
  arguments?: boolean | readonly string[];
  /** Fields whose values are left out of raw arguments, at any depth. Case, `_` and `-` do not count. */
  mask?: readonly string[];
}

/** Whose records these are. */
export interface AuditScope extends ActorFields {
  conversation: string;
  /** For a sub-agent: the conversation at the top. */
  root?: string;
  agent: string;
}

/** What happened, before a worker has hashed its arguments. */
export interface AuditFact {
  /** The same however often it is written. */
  id: string;
  kind: (typeof AUDIT_KINDS)[number];
  /** In ISO 8601. */
  at: string;
  turn?: string;
  callId?: string;
  tool?: string;
  hook?: HookName;
  status?: CallStatus | Decision["verdict"];
  /** Only the kind, since a message may quote the arguments. */
  error?: CallError["kind"];
  attempt?: number;
  cached?: true;
  fallback?: true;
  idempotencyKey?: string;
  requestId?: string;
  /** Who made the decision, or who approved or denied the call. */
  approver?: string;
  reason?: string;
  /** The approver gave other arguments. */
  edited?: true;
  /** What the operator who settled an unknown outcome found. */
  happened?: boolean;
  /** With `gap`: how many journal entries went unread. */
  entries?: number;
  input?: Json;
}

export interface AuditRecord extends Omit<AuditFact, "input">, Partial<AuditScope> {
  namespace?: string;
  /** `<key id>:<HMAC-SHA256 as hex>`. */
  argumentsHash?: string;
  arguments?: Json;
  /** With `prune`: the chains of the days before `before` may be gone. */
  pruned?: { before: string; chains: number; records: number; problems: number };
}

export interface AuditBatch {
  version: number;
  scope: AuditScope;
  facts: AuditFact[];
}

/** The entries of a journal that are past its acknowledged mark. */
export interface Unaudited {
  scope: AuditScope;
  /** The first run's id, which tells two conversations with one workflow id apart. */
  origin: string;
  after: number;
}
