import { resultBy } from "../core/base/abort.ts";
import { causeOf } from "../core/base/text.ts";
import type { Entry } from "../core/journal/entries.ts";
import { factsOf } from "../core/views/audit-facts.ts";
import { type AgentResult, type AgentTask, isHandedBack } from "../core/wire/activities.ts";
import { AUDIT_VERSION, type AuditBatch, NO_AUDIT, type Unaudited } from "../core/wire/audit.ts";
import type { AuditWriter } from "../stores/audit/writer.ts";
import { resolveAgent } from "./agent/resolve.ts";
import { expectedFailure } from "./failures.ts";
import { withHeartbeat } from "./heartbeat.ts";
import type { Services } from "./services.ts";

/** How long a finished reply waits for the records that were written beside it. */
const WAIT_MS = 1000;

/** Writes the records that no model call has written. Any failure is for Temporal to retry, perhaps on another worker. */
export function writeAudit({ stores }: Services, { version, scope, facts }: AuditBatch): Promise<void> {
  return withHeartbeat(async () => {
    if (!stores.audit) throw expectedFailure({ message: "This worker has no OUTLAST_AUDIT." });
    if (version !== AUDIT_VERSION) throw expectedFailure({ message: `For audit format ${version}, upgrade Outlast.` });
    await stores.audit.write(scope, facts).catch((error: unknown) => {
      throw expectedFailure({ message: causeOf(error) });
    });
  });
}

/** A worker with audit says so as it begins a turn. One without leaves an audited conversation to the others. */
export async function resolveAudited(services: Services, task: AgentTask): Promise<AgentResult> {
  if (!services.stores.audit)
    return task.audited ? { handedBack: NO_AUDIT, lacks: "audit" } : resolveAgent(services, task);
  const result = await resolveAgent(services, task);
  return isHandedBack(result) ? result : { ...result, audited: true };
}

/** Starts to write a context's records while the model thinks. The function returned says how that went. */
export function auditBeside(
  audit: AuditWriter | undefined,
  context: readonly Entry[],
  unaudited: Unaudited | undefined,
): () => Promise<{ audited?: boolean }> {
  if (!audit) return async () => ({});
  if (!unaudited) return async () => ({ audited: false });
  const writing = audit.write(unaudited.scope, factsOf(context, unaudited)).then(
    () => true,
    () => false,
  );
  return async () => ({ audited: (await resultBy(Date.now() + WAIT_MS, () => writing)) ?? false });
}
