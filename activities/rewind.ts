import { Context } from "@temporalio/activity";
import { ConversationError } from "../core/base/errors.ts";
import { jsonBytes } from "../core/base/json.ts";
import { SIZES } from "../core/base/sizes.ts";
import { DEED_BYTES, fitDeeds } from "../core/journal/deeds.ts";
import type { Deed, Deeds, KeySource } from "../core/journal/entries.ts";
import { type JournalSource, pageAfter } from "../core/journal/reader.ts";
import { contextBefore, copiesOf, findMessage, type ReadPage, remembering, wayBackTo } from "../core/rewind/past.ts";
import type { RewindPlan, RewindTask } from "../core/wire/rewind.ts";
import { readParts } from "../temporal/archives.ts";
import { isNotFound } from "../temporal/grpc.ts";
import { expectedFailure } from "./failures.ts";
import { withHeartbeat } from "./heartbeat.ts";
import type { Services } from "./services.ts";
import { currentRun, queryWorkflow } from "./workflow.ts";

/** Works out what replacing a message takes. It only reads, from this run and from the archives of earlier ones. */
export function planRewind(services: Services, task: RewindTask): Promise<RewindPlan> {
  const source = sourceOf(services);
  const read = remembering(async (after) => (await pageAfter(source, after)).entries);
  return withHeartbeat(() =>
    planWith(read, task).catch((error: unknown) => {
      if (!(error instanceof ConversationError)) throw error;
      throw expectedFailure({ type: error.code, message: error.message, nonRetryable: true });
    }),
  );
}

async function planWith(read: ReadPage, task: RewindTask): Promise<RewindPlan> {
  const { later, deeds, unclaimed, ...way } = await wayBackTo(read, await findMessage(read, task), task);
  const context = way.clears ? await contextBefore(read, { from: way.from, later }) : [];
  const left = copiesOf(context, () => "restore").slice(task.skip);
  const keys: KeySource | undefined = task.firstRunId && way.serves ? [task.firstRunId, way.serves] : undefined;
  let bytes = 0;
  const restored = left.filter((entry, index) => {
    bytes += jsonBytes(entry);
    return index === 0 || bytes <= SIZES.page;
  });
  return {
    ...way,
    deeds: fitDeeds(deeds, DEED_BYTES.note),
    unclaimed: fitDeeds(unclaimed, DEED_BYTES.inherited),
    keys,
    keyed: keyedIn(deeds, keys),
    restored,
    more: restored.length < left.length,
  };
}

/** The first of each equal call, unless the replacing turn gives it the same idempotency key anyway. */
function keyedIn({ list }: Deeds, own: KeySource | undefined): Deed[] | undefined {
  const firsts = new Map(list.toReversed().flatMap((deed) => (deed.keys ? [[deed.mark, deed] as const] : [])));
  const others = [...firsts.values()].filter(({ keys }) => keys?.some((part, index) => part !== own?.[index]));
  const needed = others.reverse().map((deed) => ({ ...deed, result: undefined }));
  return needed.length > 0 ? fitDeeds({ list: needed, more: 0 }, DEED_BYTES.inherited).list : undefined;
}

/** The journal of the activity's own conversation, or of another. */
export function sourceOf({ stores }: Services, workflowId = currentRun().workflowId): JournalSource {
  const newest = workflowId === currentRun().workflowId ? currentRun() : { workflowId };
  return {
    workflowId,
    query: (input) => queryWorkflow(newest, "journal", input),
    queryRun: (runId, after) =>
      queryWorkflow({ workflowId, runId }, "journal", { after }).catch((error) =>
        isNotFound(error) ? undefined : Promise.reject(error),
      ),
    parts: (firstRunId, seq) => readParts(Context.current().client, { workflowId, firstRunId }, seq),
    blob: async (name) => stores.blobs?.get(workflowId, name),
  };
}
