import { condition, upsertMemo, upsertSearchAttributes } from "@temporalio/workflow";
import { actorKey } from "../../core/base/actor.ts";
import { lastOf } from "../../core/journal/entries.ts";
import {
  ATTRIBUTES,
  actorKeyword,
  type ConversationStatus,
  keywordOf,
  OWNER_MEMO_KEY,
  SEARCH_FIELDS,
  SEARCH_MEMO_KEY,
  type SearchFields,
} from "../../core/wire/search.ts";
import { actorOf, type Conversation, type ConversationView, type State } from "../state.ts";
import { openRequests } from "../step/open-step.ts";

/** Keeps what the conversation can be found by up to date. A status that ends within one workflow task is not written. */
export async function keepSearchable(conversation: Conversation): Promise<void> {
  for (;;) {
    await condition(
      () => changedFields(conversation, currentFields(conversation)).length > 0 || hasNewOwner(conversation),
    );
    publishSearchFields(conversation);
  }
}

/** Writes the fields that have changed: as search attributes if the last turn's worker found those, else in the memo. */
export function publishSearchFields(conversation: Conversation): void {
  const { state } = conversation;
  if (hasNewOwner(conversation)) publishOwner(state);
  const fields = currentFields(conversation);
  const changed = changedFields(conversation, fields);
  if (changed.length === 0) return;
  const keyword = (field: keyof SearchFields): string | undefined => fields[field] && keywordOf(fields[field]);
  const upsert = (names: (keyof SearchFields)[], valueFor: typeof keyword): void =>
    upsertSearchAttributes(
      names.map((field) => ({ key: { name: ATTRIBUTES[field], type: "KEYWORD" }, value: valueFor(field) ?? null })),
    );
  if (state.indexed) upsert(changed, keyword);
  else upsertMemo({ [SEARCH_MEMO_KEY]: Object.fromEntries(SEARCH_FIELDS.map((field) => [field, keyword(field)])) });
  // When the fields move between memo and attributes, the old copy is cleared, or a list would read stale values.
  if (state.indexed && state.published?.indexed === false) upsertMemo({ [SEARCH_MEMO_KEY]: null });
  if (!state.indexed && state.published?.indexed) upsert(SEARCH_FIELDS, () => undefined);
  state.published = { ...fields, indexed: state.indexed === true };
}

/** The memo names the owner only if it has a tenant or an issuer. Otherwise the `actor` field says it all. */
function hasNewOwner({ state: { actor, publishedOwner } }: ConversationView): boolean {
  return actor !== undefined && actorKey(actor) !== (publishedOwner ?? actor.id);
}

function publishOwner(state: State): void {
  const { id, tenant, issuer } = actorOf({ state });
  upsertMemo({ [OWNER_MEMO_KEY]: { id, tenant, issuer } });
  state.publishedOwner = actorKey({ id, tenant, issuer });
}

export function statusOf(conversation: ConversationView): ConversationStatus {
  const { state, journal } = conversation;
  if (state.turn) return openRequests(conversation).length > 0 ? "waiting" : "running";
  if (state.inbox.length > 0 || state.children.length > 0) return "running";
  const reason = lastOf(journal.context, "turn_end")?.error?.reason;
  if (reason && reason !== "cancelled") return "failed";
  return state.closing ? "ended" : "idle";
}

function currentFields(conversation: ConversationView): SearchFields {
  const { state, journal } = conversation;
  const { models, variant } = journal.spec ?? {};
  const model = state.turn ? models?.[state.turn.model]?.label : (state.published?.model ?? models?.[0]?.label);
  const actor = state.actor && actorKeyword(state.actor);
  return { agent: state.agent, actor, status: statusOf(conversation), model, variant };
}

/** Nothing is published before the first entry, which comes once a worker has said where the fields go, or an import. */
function changedFields({ state, journal }: ConversationView, fields: SearchFields): (keyof SearchFields)[] {
  if (journal.head.seq === 0 && !state.imported) return [];
  const { published } = state;
  if (published?.indexed !== (state.indexed === true))
    return SEARCH_FIELDS.filter((field) => (fields[field] ?? published?.[field]) !== undefined);
  return SEARCH_FIELDS.filter((field) => fields[field] !== published[field]);
}
