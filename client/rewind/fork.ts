// A fork is made by the client: it reads the source's context, and starts the new conversation with a copy.
import { isOwner } from "../../core/base/actor.ts";
import { ConversationError } from "../../core/base/errors.ts";
import { hashOf } from "../../core/base/hash.ts";
import { callIdOf, seqOfCallId, splitWorkflowId } from "../../core/base/names.ts";
import { COUNTS } from "../../core/base/sizes.ts";
import { optionsObject } from "../../core/checks/options.ts";
import type { Actor } from "../../core/define/tool.ts";
import {
  DEED_BYTES,
  DeedFinder,
  fitDeeds,
  hasDeeds,
  joinDeeds,
  NO_DEEDS,
  unsettledOf,
} from "../../core/journal/deeds.ts";
import { type CopiedEntry, callsOf, type Deeds, type Entry, entriesOf, lastOf } from "../../core/journal/entries.ts";
import { failure } from "../../core/journal/outcome.ts";
import { NO_USAGE } from "../../core/journal/usage.ts";
import { IMPORTED_MODEL } from "../../core/rewind/imported.ts";
import { inheritanceAt } from "../../core/rewind/line.ts";
import {
  contextBefore,
  copiesOf,
  findMessage,
  type ReadPage,
  type WayBack,
  wayBackTo,
} from "../../core/rewind/past.ts";
import { blobsNamedIn } from "../../core/wire/export.ts";
import type { Inheritance, Line } from "../../core/wire/rewind.ts";
import { noConversation } from "../connection/failures.ts";
import { agentInput, idInput, invalidInput, titleInput } from "../connection/input.ts";
import { type Address, type Link, withLink } from "../connection/link.ts";
import { request } from "../connection/rpc.ts";
import { exists } from "../connection/runs.ts";
import { readTitle } from "../read/describe.ts";
import type { StartArgs } from "../start.ts";
import { pagesOf, readLine } from "./line.ts";
import { inParts, sendParts } from "./parts.ts";

export interface ForkOptions {
  /** The first message to leave out. Default: none, other than a turn that is running. */
  before?: string | undefined;
  /** The agent that goes on with it. Default: the same. */
  agent?: string | undefined;
  /** Default: the same. */
  title?: string | undefined;
}

export const forkInput = optionsObject({
  before: idInput.optional(),
  agent: agentInput.optional(),
  title: titleInput.optional(),
});

interface Forking {
  target: Address;
  start: StartArgs;
  before: string | undefined;
  /** Unset for a service or an operator, who may fork anyone's conversation. */
  asker: Actor | undefined;
}

const LEFT_RUNNING = "It was still running when this conversation was forked, and its result will not come here.";

/** Resolves to the owner of both conversations, once the fork needs its source no more. */
export async function forkConversation(source: Link, { target, start, before, asker }: Forking): Promise<Actor> {
  if (target.workflowId === source.workflowId) throw invalidInput("A fork needs an id of its own.");
  const id = hashOf(source.workflowId, before).slice(0, 16);
  const found = (await exists(target)) ? await withLink(target, readLine) : undefined;
  if (found?.actor) {
    const { id: foundId = "", part, parts } = found.imported ?? {};
    const owner = ownerOf(target, found, asker);
    if (!foundId.startsWith(id)) throw new ConversationError("conflict", `${target.workflowId} exists. Use a new id.`);
    if (part === parts) return owner;
  }

  const line = await readLine(source, before);
  const actor = ownerOf(source, line, asker);
  if (line.imported && line.imported.part < line.imported.parts) {
    const fix = "Make that call again to finish it, and then fork.";
    throw new ConversationError("importing", `${source.workflowId} has only a part of its import or fork. ${fix}`);
  }
  const read = pagesOf(source);
  const way = await wayOf(read, line, before);
  // A fork for another agent begins with that one, whoever had the source.
  const keepsAgent = start.agent === splitWorkflowId(source.workflowId).agent;
  const handedTo = keepsAgent ? (way.agent ?? line.agent) : undefined;
  const context = (await contextBefore(read, way)).filter(
    (entry) => entry.type !== "handoff" || (keepsAgent && entry.cause !== "edit"),
  );
  const forked = forkedEntries(await withCutDeeds(read, line, context), line, way);
  const copies = await withOwnBlobs(forked, { source, target, actor });
  const inherits = inheritanceOf(line, way, unsettledIn(context, line));
  const whole = { id: id + hashOf(context.at(-1)?.hash, way.deeds).slice(0, 16), actor, handedTo };
  const parts = inParts(copies).map((entries, index, all) => {
    return { ...whole, entries, inherits: index === all.length - 1 ? inherits : undefined };
  });
  const title = start.title ?? (await readTitle(source));
  await withLink(target, (link) => link.inOrder(() => sendParts(link, { ...start, title }, parts)));
  return actor;
}

function ownerOf({ workflowId }: Address, { actor }: Line, asker: Actor | undefined): Actor {
  if (!actor) throw noConversation(workflowId);
  if (!asker || isOwner(actor, asker)) return actor;
  throw new ConversationError("wrong_actor", `${workflowId} belongs to another actor, so nothing was forked.`);
}

type Way = Pick<WayBack, "from" | "later" | "deeds" | "serves" | "agent">;

/** A turn that is running is left behind, since its open calls cannot be copied. */
async function wayOf(read: ReadPage, line: Line, before: string | undefined): Promise<Way> {
  const { head, runningFrom, pending } = line;
  if (before !== undefined && !pending) {
    return wayBackTo(read, await findMessage(read, { ...line, messageId: before }), line);
  }
  const [running] = runningFrom === undefined ? [] : await read(runningFrom - 1);
  if (running?.type === "message") return wayBackTo(read, running, line);
  return { from: head + 1, later: [], deeds: NO_DEEDS };
}

/** A compaction may keep a message and cut its calls. A note of their effects keeps the fork from repeating them. */
async function withCutDeeds(read: ReadPage, line: Line, context: Entry[]): Promise<Entry[]> {
  const { through = 0 } = lastOf(context, "compaction") ?? {};
  const kept = entriesOf(context, "message").find(({ seq }) => seq <= through);
  const { deeds = NO_DEEDS } = kept ? await wayBackTo(read, kept, { ...line, head: through }) : {};
  if (!kept || !hasDeeds(deeds)) return context;
  const { seq, hash, turn, at } = kept;
  const note: Entry = { type: "deeds", deeds: fitDeeds(deeds, DEED_BYTES.note), seq, hash, turn, at };
  return context.toSpliced(context.indexOf(kept), 0, note);
}

/** The calls of the copied turns that still run or whose outcome is unknown. The source holds any later turn to them. */
function unsettledIn(context: readonly Entry[], { readTools }: Line): Deeds {
  const finder = new DeedFinder(readTools);
  const originOf = originIn(context);
  for (const entry of context) finder.add({ ...entry, origin: originOf(entry) });
  return unsettledOf(joinDeeds([lastOf(context, "compaction")?.deeds ?? NO_DEEDS, finder.all]));
}

function inheritanceOf({ forked, firstRunId }: Line, way: Way, unsettled: Deeds): Inheritance {
  const earlier = inheritanceAt(forked, way);
  const handedOn = earlier?.deeds ?? unsettledOf(forked?.deeds ?? NO_DEEDS);
  const deeds = fitDeeds(joinDeeds([handedOn, unsettled, way.deeds]), DEED_BYTES.inherited);
  return { deeds, keys: earlier?.keys ?? (way.serves === undefined ? undefined : [firstRunId, way.serves]) };
}

/** The context with nothing left open, and then the note of what was left behind. */
function forkedEntries(context: readonly Entry[], { firstRunId }: Line, { deeds }: Way): CopiedEntry[] {
  const ended = new Set(entriesOf(context, "result").map(({ callId }) => callId));
  const copies = copiesOf(context, originIn(context)).map((copy): CopiedEntry => {
    if (copy.type === "message" && copy.origin === "fork")
      return { ...copy, keys: copy.keys ?? [firstRunId, copy.turn] };
    const isRunning = copy.type === "outcome" && copy.status === "running" && !ended.has(copy.callId);
    return isRunning
      ? { ...copy, ...failure("unknown_outcome", LEFT_RUNNING), result: undefined, note: undefined }
      : copy;
  });
  const last = copies.findLast(({ type }) => type === "message" || type === "turn_end");
  const own = { turn: last?.turn ?? "", origin: "fork", at: Date.now() } as const;
  // A fork before a message that steered a turn ends in the middle of that turn.
  if (last?.type === "message") copies.push({ type: "turn_end", steps: 0, usage: NO_USAGE, ...own });
  if (hasDeeds(deeds)) copies.push({ type: "deeds", deeds: fitDeeds(deeds, DEED_BYTES.note), ...own });
  return renumbered(copies);
}

/** What was imported stays so, even once an edit has restored it, since its calls must never count as claims. */
function originIn(context: readonly Entry[]): (entry: Entry) => CopiedEntry["origin"] {
  const imported = new Set(
    entriesOf(context, "reply").flatMap(({ model, turn }) => (model === IMPORTED_MODEL ? turn : [])),
  );
  return ({ origin, turn }) =>
    origin === "import" || (origin === "restore" && imported.has(turn)) ? "import" : "fork";
}

/** Gives the entries their places in the fork. A call's id holds one, so the source's would clash with later calls. */
function renumbered(copies: readonly CopiedEntry[]): CopiedEntry[] {
  const ids = new Map<string, string>();
  return copies.map((copy, read) => {
    // A message's place begins with the note of the turns that it replaced, so that their effects hold for its edits.
    if (copy.type === "message" && copies[read - 1]?.type === "deeds") return { ...copy, replaces: { from: read } };
    if (copy.type === "reply") {
      for (const [index, { id }] of callsOf(copy).entries()) ids.set(id, callIdOf(read, index));
      const parts = copy.parts.map((part) => (part.type === "call" ? { ...part, id: ids.get(part.id) ?? "" } : part));
      return { ...copy, read, parts };
    }
    if (!("callId" in copy) || seqOfCallId(copy.callId) === undefined) return copy;
    return { ...copy, callId: ids.get(copy.callId) ?? callIdOf(0, COUNTS.callsInReply + read) };
  });
}

/** Under encryption a blob has another name in each conversation, so each mention of it is changed too. */
async function withOwnBlobs(
  copies: CopiedEntry[],
  { source, target, actor }: { source: Address; target: Address; actor: Actor },
): Promise<CopiedEntry[]> {
  const { session } = source;
  const { blobs } = session.stores;
  const names = blobsNamedIn(copies);
  if (names.length === 0) return copies;
  if (!blobs)
    throw invalidInput(`${source.workflowId} has files in storage. Give the client the workers' OUTLAST_STORAGE.`);
  await request(session, () => session.keyCheck.beforeWrite());
  const renamed = new Map<string, string>();
  for (const name of names) {
    const bytes = await blobs.get(source.workflowId, name);
    if (!bytes) {
      const fix = "Give the client the workers' OUTLAST_STORAGE, or restore the file.";
      throw new ConversationError("not_found", `A file of ${source.workflowId} is not in storage. ${fix}`);
    }
    renamed.set(name, await blobs.put(target.workflowId, bytes, actor));
  }
  return JSON.parse(JSON.stringify(copies).replace(/\b[\da-f]{64}\b/g, (name) => renamed.get(name) ?? name));
}
