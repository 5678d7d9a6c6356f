import { z } from "zod";
import { ConfigError } from "../core/base/errors.ts";
import { isDuration, toMs } from "../core/base/time.ts";
import { checkOptions, countOption, optionsObject } from "../core/checks/options.ts";
import { AUDIT_KINDS, AUDIT_VERSION, type AuditRecord } from "../core/wire/audit.ts";
import { openBackend } from "../stores/audit/backend.ts";
import { type AuditFilter, listRecords } from "../stores/audit/list.ts";
import { type AuditPruneOptions, type AuditPruneResult, pruneChains } from "../stores/audit/prune.ts";
import { Signer } from "../stores/audit/signer.ts";
import { type AuditCheckpoint, type AuditVerdict, verifyChains } from "../stores/audit/verify.ts";

export interface AuditTrailOptions {
  /** `OUTLAST_AUDIT`: a folder or `postgres://`. */
  audit?: string | undefined;
  /** `OUTLAST_KEYS`. `list` needs them only to match arguments, and `migrate` not at all. */
  keys?: string | undefined;
  /** Told of lines that `list` cannot read. Default: `process.emitWarning`. */
  onWarning?: ((message: string) => void) | undefined;
}

export interface AuditTrail {
  /** Oldest first. It checks no signature: `verify` does. */
  list(filter?: AuditFilter): Promise<AuditRecord[]>;
  verify(options?: { against?: AuditCheckpoint | undefined }): Promise<AuditVerdict>;
  prune(options: AuditPruneOptions): Promise<AuditPruneResult>;
  /** Creates or updates the tables and roles in Postgres, and returns the versions that it applied. */
  migrate(): Promise<number[]>;
  close(): Promise<void>;
}

/** Opens the audit trail that workers write. It needs no Temporal. */
export async function openAudit(options: AuditTrailOptions = {}): Promise<AuditTrail> {
  checkOptions(settings, options, "openAudit");
  const { audit = process.env.OUTLAST_AUDIT, keys = process.env.OUTLAST_KEYS } = options;
  const { onWarning = (message) => process.emitWarning(message) } = options;
  if (!audit) throw new ConfigError("OUTLAST_AUDIT is not set. Give it the workers' folder or postgres:// URL.");
  const backend = await openBackend(audit);
  return {
    async list(filter = {}) {
      checkOptions(filterOptions, filter, "list");
      const hashes = filter.arguments === undefined ? undefined : new Signer(keys).hashesOf(filter.arguments);
      await backend.check("read");
      return listRecords(backend, filter, { hashes, onWarning });
    },
    async verify(own = {}) {
      checkOptions(verifyOptions, own, "verify");
      await backend.check("read");
      return verifyChains(backend, new Signer(keys), own.against);
    },
    async prune(own) {
      checkOptions(pruneOptions, own, "prune");
      await backend.check("read");
      return pruneChains(backend, new Signer(keys), own);
    },
    migrate: () => backend.migrate(),
    close: () => backend.close(),
  };
}

const text = z.string().optional();
const flag = z.boolean().optional();
const OUTCOMES = ["ok", "error", "invalid", "denied", "cancelled", "unknown", "running"] as const;
const VERDICTS = ["approved", "settled", "resolved", "expired"] as const;

const settings = optionsObject({ audit: text, keys: text, onWarning: z.function().optional() });

const filterOptions = optionsObject({
  ...{ conversation: text, agent: text, actor: text, tenant: text, issuer: text, tool: text, approver: text },
  kind: z.enum(AUDIT_KINDS).optional(),
  status: z.enum([...OUTCOMES, ...VERDICTS]).optional(),
  since: z.date().optional(),
  until: z.date().optional(),
  arguments: z.json().optional(),
  limit: countOption.optional(),
});

const checkpoint = z.object({
  version: z.literal(AUDIT_VERSION),
  chains: z.record(z.string(), z.object({ seq: z.int().min(0), last: z.string() })),
});

const verifyOptions = optionsObject({
  against: z
    .custom((value) => checkpoint.safeParse(value).success, { error: "expected the checkpoint of an earlier verify" })
    .optional(),
});

const pruneOptions = optionsObject({
  olderThan: z.custom((value) => isDuration(value) && toMs(value) >= toMs("1d"), {
    error: 'expected a duration of at least "1d", like "365d"',
  }),
  by: z.string().min(1),
  reason: text,
  dryRun: flag,
  force: flag,
});
