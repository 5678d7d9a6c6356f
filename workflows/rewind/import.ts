// Begins a conversation with given turns, for an import or a fork. They arrive in parts, since each must fit a payload.
import { workflowInfo } from "@temporalio/workflow";
import { isActor, isOwner } from "../../core/base/actor.ts";
import { jsonBytes } from "../../core/base/json.ts";
import { COUNTS, SIZES } from "../../core/base/sizes.ts";
import type { Entry } from "../../core/journal/entries.ts";
import { importedEntries, isImportedMessage } from "../../core/rewind/imported.ts";
import { COPIED } from "../../core/rewind/past.ts";
import { contentHashOf } from "../../core/wire/conversation.ts";
import type { ImportPart } from "../../core/wire/rewind.ts";
import { refusal, refusalText } from "../errors.ts";
import { acceptActor } from "../inbox/actor.ts";
import { keyOf, publishMemo } from "../record.ts";
import type { Conversation, ConversationView, State } from "../state.ts";

export function checkImport({ state }: ConversationView, given: ImportPart): void {
  const name = workflowInfo().workflowId;
  if (!isWellFormed(given)) throw refusal("invalid_input", "An import is { id, part, parts, actor, messages }.");
  if (state.actor && !isOwner(state.actor, given.actor)) throw refusal("wrong_actor", refusalText("wrong_actor"));
  const isSame = state.imported?.id === given.id && state.imported.parts === given.parts;
  if (state.actor && !isSame) {
    throw refusal("conflict", `${name} has begun, and only a new one can start with earlier turns. Use a new id.`);
  }
  const next = (state.imported?.part ?? 0) + 1;
  if (given.part > next) throw refusal("invalid_input", `${name} needs part ${next} of the import first.`);
  if (given.part === next && (state.closing || state.single)) throw refusal("ended", refusalText("ended"));
}

export function acceptImport(conversation: Conversation, given: ImportPart): void {
  const { state, journal } = conversation;
  const { id, part, parts, actor, messages = [], inherits, handedTo = state.agent } = given;
  if (part <= (state.imported?.part ?? 0)) return;
  state.imported = { id, part, parts };
  state.idleSince = Date.now();
  acceptActor(state, { actor });
  const last = journal.context.findLast(({ type }) => type === "message" || type === "reply");
  const place = { last: last && { ...last, seq: journal.head.seq }, isLastPart: part === parts };
  noteTurns(state, journal.appendCopies(given.entries ?? importedEntries(messages, place)));
  if (inherits) state.forked = { deeds: inherits.deeds, keys: inherits.keys, through: journal.head.seq };
  if (handedTo !== state.agent) Object.assign(state, { agent: handedTo, earlierAgents: [state.agent] });
  publishMemo(conversation);
}

/** Until its last part has come, a message would be answered from half of the past. */
export function isImporting({ state: { imported } }: ConversationView): boolean {
  return imported !== undefined && imported.part < imported.parts;
}

/** Makes the newest messages known by their ids, as if they had been sent. */
function noteTurns(state: State, entries: readonly Entry[]): void {
  const messages = entries.filter(({ type }) => type === "message");
  const oldest = messages.at(-COUNTS.recentMessages)?.seq ?? 0;
  let open = state.recent.filter(({ to }) => to === undefined);
  for (const entry of entries) {
    if (entry.type === "message" && entry.seq >= oldest) {
      const joined = entry.role === "steer" ? entry.turn : undefined;
      const from = (joined && open[0]?.from) || entry.seq;
      const span = { key: keyOf(entry.id), content: contentHashOf(entry), from, joined, place: entry.replaces?.from };
      state.recent.push(span);
      open.push(span);
    } else if (entry.type === "turn_end") {
      for (const span of open) span.to = entry.seq;
      open = [];
      state.turns += 1;
    }
  }
  state.recent = state.recent.slice(-COUNTS.recentMessages);
}

function isWellFormed(given: Partial<ImportPart> | undefined): boolean {
  const { id, part = 0, parts = 0, actor, messages, entries, inherits } = given ?? {};
  const isList = <T>(list: T[] | undefined, isItem: (item: T) => boolean): boolean =>
    Array.isArray(list) && list.length <= COUNTS.listItems && list.every(isItem);
  return (
    typeof id === "string" &&
    id.length <= COUNTS.idLength &&
    [part, parts].every(Number.isInteger) &&
    part >= 1 &&
    part <= parts &&
    isActor(actor) &&
    jsonBytes(actor) <= SIZES.actor &&
    jsonBytes(given) <= SIZES.offload &&
    ["string", "undefined"].includes(typeof given?.handedTo) &&
    (inherits === undefined || Array.isArray(inherits?.deeds?.list)) &&
    (entries === undefined
      ? isList(messages, isImportedMessage)
      : isList(entries, (entry) => COPIED.includes(entry?.type)))
  );
}
