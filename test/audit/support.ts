import { randomBytes } from "node:crypto";
import { type AuditRecord, openAudit } from "outlast/client";
import type { AuditFact } from "../../core/wire/audit.ts";
import { newKey } from "../../encryption/keys.ts";
import { type AuditWriterOptions, openAuditWriter } from "../../stores/audit/writer.ts";
import type { Defer } from "../support/harness.ts";

export const keys = newKey("k1");

export const SCOPE = { conversation: "agent/c1", agent: "agent", actor: "u1" };

export function fact(own: Partial<AuditFact> = {}): AuditFact {
  const id = randomBytes(16).toString("hex");
  return { id, kind: "call", at: new Date().toISOString(), tool: "refund", status: "ok", input: { n: 1 }, ...own };
}

export const facts = (count: number) => Array.from({ length: count }, () => fact());

/** What a worker writes with. */
export async function writerOn(location: string, defer: Defer, own: Partial<AuditWriterOptions> = {}) {
  const warnings: string[] = [];
  const onWarning = (message: string) => void warnings.push(message);
  const writer = await openAuditWriter({ location, namespace: "default", keys, onWarning, ...own });
  defer(() => writer.close());
  return { warnings, write: (written: AuditFact[], scope = SCOPE) => writer.write(scope, written) };
}

export async function trailOn(audit: string, defer: Defer, own: Parameters<typeof openAudit>[0] = {}) {
  const trail = await openAudit({ audit, keys, ...own });
  defer(() => trail.close());
  return { ...trail, problems: async () => (await trail.verify()).problems.map(({ problem }) => problem) };
}

export const brief = ({ kind, tool, status, error, approver }: AuditRecord) =>
  [kind, tool, status, error, approver && `by ${approver}`].filter(Boolean).join(" ");
