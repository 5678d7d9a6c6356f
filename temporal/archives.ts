import type { Client } from "@temporalio/client";
import { OutlastError } from "../core/base/errors.ts";
import { toMs } from "../core/base/time.ts";
import {
  ARCHIVE_WORKFLOW_TYPE,
  type ArchiveOwner,
  type ArchivePart,
  type ArchiveStart,
  archiveIdOf,
  PART_SIGNAL,
} from "../core/wire/archive.ts";
import { FORMAT_VERSION } from "../core/wire/conversation.ts";
import { type Owner, TAGS_MEMO_KEY, tagsOf } from "../core/wire/erasure.ts";
import { readInputs } from "./run-inputs.ts";

const FIRST_CHECK = "1d";

/** The parts of the archive that would have entry `seq`, newest first: after a reset, the newest is the true one. */
export async function readParts(temporal: Client, owner: ArchiveOwner, seq: number): Promise<ArchivePart[]> {
  const run = await readInputs<ArchiveStart, ArchivePart>(
    temporal,
    { workflowId: archiveIdOf(owner, seq) },
    PART_SIGNAL,
  );
  if (!run || run.start.version === FORMAT_VERSION) return run?.signals.toReversed() ?? [];
  throw new OutlastError(
    `Part of ${owner.workflowId} is archived in format ${run.start.version}. Upgrade Outlast to read it.`,
  );
}

/** Resolves once the part is durable. */
export async function addPart(temporal: Client, owner: ArchiveOwner & Owner, part: ArchivePart): Promise<void> {
  const { workflowId, taskQueue } = owner;
  await temporal.workflow.signalWithStart(ARCHIVE_WORKFLOW_TYPE, {
    workflowId: archiveIdOf(owner, part.from),
    taskQueue,
    args: [{ version: FORMAT_VERSION, workflowId, checkAfterMs: toMs(FIRST_CHECK) } satisfies ArchiveStart],
    memo: { [TAGS_MEMO_KEY]: tagsOf(owner) },
    signal: PART_SIGNAL,
    signalArgs: [part],
  });
}
