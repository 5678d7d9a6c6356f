import { LRUCache } from "lru-cache";
import { extendContext, totalSize } from "../core/journal/context.ts";
import { type Entry, type Position, START } from "../core/journal/entries.ts";
import { isNotFound } from "../temporal/grpc.ts";
import { currentRun, queryWorkflow } from "./workflow.ts";

const CACHE_BYTES = 48 * 1024 * 1024;
const CACHE_RUNS = 1000;

/**
 * This worker's copies of conversations' contexts, so that an activity's input can be just a position. A copy is
 * used only if it holds that very position, hash included. Otherwise the workflow is asked.
 */
export class Contexts {
  readonly #byRun = new LRUCache<string, { entries: Entry[] }>({
    max: CACHE_RUNS,
    maxSize: CACHE_BYTES,
    sizeCalculation: ({ entries }) => totalSize(entries).bytes + 1024,
  });

  seed(runId: string, entries: Entry[]): void {
    this.#byRun.set(runId, { entries });
  }

  append(runId: string, previous: Position, entry: Entry): void {
    const entries = this.#byRun.get(runId)?.entries;
    if (entries && isSame(entries.at(-1) ?? START, previous)) this.seed(runId, extendContext(entries, entry));
  }

  /** The current activity's context, up to `position`. */
  async at(position: Position): Promise<Entry[]> {
    const { runId } = currentRun();
    const cached = this.#byRun.get(runId)?.entries ?? [];
    const context = upTo(cached, position) ?? upTo(await this.#fetch(runId, [...cached]), position);
    if (!context) throw new Error("The conversation has moved past this activity.");
    return context;
  }

  async #fetch(runId: string, known: Entry[]): Promise<Entry[]> {
    const entries = await readContext(currentRun(), known);
    this.seed(runId, entries);
    return entries;
  }
}

/** Another conversation's context as it is now. It is empty if Temporal no longer has that conversation. */
export function newestContextOf(workflowId: string): Promise<Entry[]> {
  return readContext({ workflowId }, []).catch((error: unknown) => {
    if (isNotFound(error)) return [];
    throw error;
  });
}

async function readContext(run: { workflowId: string; runId?: string }, known: Entry[]): Promise<Entry[]> {
  let entries = known;
  for (let more = true; more; ) {
    const { seq, hash } = entries.at(-1) ?? START;
    const page = await queryWorkflow(run, "context", { after: { seq, hash } });
    entries = page.entries.reduce(extendContext, page.continues ? entries : []);
    more = page.more;
  }
  return entries;
}

function upTo(entries: readonly Entry[], position: Position): Entry[] | undefined {
  const index = entries.findLastIndex((entry) => isSame(entry, position));
  return index < 0 ? undefined : entries.slice(0, index + 1);
}

function isSame(a: Position, b: Position): boolean {
  return a.seq === b.seq && a.hash === b.hash;
}
