import { LRUCache } from "lru-cache";
import { Deadline, timedOut } from "../../core/base/abort.ts";
import { UnavailableError } from "../../core/base/errors.ts";
import { causeOf } from "../../core/base/text.ts";
import type { AuditFact, AuditOptions, AuditRecord, AuditScope } from "../../core/wire/audit.ts";
import { Appender } from "./appender.ts";
import { openBackend } from "./backend.ts";
import { rawArgumentsOf } from "./mask.ts";
import { Signer } from "./signer.ts";

const WRITE_MS = 5000;
const REMEMBERED_IDS = 10_000;

export interface AuditWriter {
  /** Resolves once the records are durable. Writing a fact again is harmless. */
  write(scope: AuditScope, facts: readonly AuditFact[]): Promise<void>;
  close(): Promise<void>;
}

export interface AuditWriterOptions extends AuditOptions {
  location: string;
  namespace: string;
  keys?: string | undefined;
  onWarning(message: string): void;
}

/** A wrong setting is a ConfigError. A server that is down is only a warning, and is used once it is back. */
export async function openAuditWriter(options: AuditWriterOptions): Promise<AuditWriter> {
  const { location, namespace, onWarning } = options;
  const signer = new Signer(options.keys);
  const backend = await openBackend(location, WRITE_MS);
  let isDown = false;
  const warn = (error: unknown): void => {
    if (!isDown) onWarning(`Until the audit store works, no once call runs and other records wait: ${causeOf(error)}`);
    isDown = true;
  };
  await backend.check("write").catch(async (error: unknown) => {
    if (error instanceof UnavailableError) return warn(error);
    await backend.close();
    throw error;
  });

  const append = batchAppends(new Appender(backend, signer));
  const recordOf = (scope: AuditScope, fact: AuditFact): AuditRecord => {
    const { id, kind, at, input, ...rest } = fact;
    const argumentsHash = input === undefined ? undefined : signer.hashesOf(input)[0];
    return { id, kind, at, namespace, ...scope, ...rest, argumentsHash, arguments: rawArgumentsOf(fact, options) };
  };
  return {
    async write(scope, facts) {
      const deadline = new Deadline().in(WRITE_MS, () => timedOut(`No answer within ${WRITE_MS / 1000} s.`));
      try {
        const records = facts.map((fact) => recordOf(scope, fact));
        await deadline.run((signal) => append(records, signal));
        isDown = false;
      } catch (cause) {
        warn(cause);
        // A model may read this, so the cause, which names hosts and paths, stays in the log.
        throw new UnavailableError("The audit record could not be written. The worker's log says why.");
      }
    },
    close: () => backend.close(),
  };
}

/** Whatever arrives during one append goes into the next together, so that many calls share one sync. */
function batchAppends(appender: Appender): (records: AuditRecord[], signal: AbortSignal) => Promise<void> {
  const written = new LRUCache<string, true>({ max: REMEMBERED_IDS });
  const waiting = new Set<AuditRecord[]>();
  let last: Promise<unknown> = Promise.resolve();
  let next: Promise<void> | undefined;

  async function appendWaiting(): Promise<void> {
    const fresh = [...waiting].flat().filter(({ id }) => !written.has(id));
    const byId = new Map(fresh.map((record) => [record.id, record]));
    waiting.clear();
    next = undefined;
    if (byId.size > 0) await appender.append([...byId.values()]);
    for (const id of byId.keys()) written.set(id, true);
  }

  return (records, signal) => {
    waiting.add(records);
    // An append that hangs keeps the signal alive, which must not keep the records.
    signal.addEventListener("abort", () => waiting.delete(records), { once: true });
    if (!next) {
      next = last.then(appendWaiting);
      last = next.catch(() => {});
    }
    return next;
  };
}
