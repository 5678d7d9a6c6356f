import { UnavailableError } from "../core/base/errors.ts";
import type { ResolvedSettings } from "../core/base/settings.ts";
import { openAuditWriter } from "../stores/audit/writer.ts";

/** Opens the audit store as a worker would. It writes nothing, since a record could never be taken back. */
export async function probeAudit(location: string, { namespace, keys }: ResolvedSettings): Promise<string> {
  const warnings: string[] = [];
  const writer = await openAuditWriter({ location, namespace, keys, onWarning: (message) => warnings.push(message) });
  await writer.close();
  if (warnings[0]) throw new UnavailableError(warnings[0]);
  return "has a key, and the right to write records";
}
