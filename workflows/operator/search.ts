import { condition, upsertMemo, upsertSearchAttributes } from "@temporalio/workflow";
import { actorKey } from "../../core/base/actor.ts";
import { lastOf } from "../../core/journal/entries.ts";
import {
  ATTRIBUTES,
  actorKeyword,
  type ConversationStatus,
  FACTS,
  FACTS_MEMO_KEY,
  type Facts,
  keywordOf,
  OWNER_MEMO_KEY,
} from "../../core/wire/search.ts";
import { actorOf, type Conversation, type ConversationView, type State } from "../state.ts";
import { openRequests } from "../step/open-step.ts";

/** Keeps what the conversation can be found by up to date. A status that ends within one workflow task is not written. */
export async function keepSearchable(conversation: Conversation): Promise<void> {
  for (;;) {
    await condition(
      () => changedFacts(conversation, currentFacts(conversation)).length > 0 || hasNewOwner(conversation),
    );
    publishFacts(conversation);
  }
}

/** Writes the facts that have changed: as search attributes if the last turn's worker found those, else in the memo. */
export function publishFacts(conversation: Conversation): void {
  const { state } = conversation;
  if (hasNewOwner(conversation)) publishOwner(state);
  const facts = currentFacts(conversation);
  const changed = changedFacts(conversation, facts);
  if (changed.length === 0) return;
  const keyword = (fact: keyof Facts): string | undefined => facts[fact] && keywordOf(facts[fact]);
  const upsert = (names: (keyof Facts)[], valueFor: typeof keyword): void =>
    upsertSearchAttributes(
      names.map((fact) => ({ key: { name: ATTRIBUTES[fact], type: "KEYWORD" }, value: valueFor(fact) ?? null })),
    );
  if (state.indexed) upsert(changed, keyword);
  else upsertMemo({ [FACTS_MEMO_KEY]: Object.fromEntries(FACTS.map((fact) => [fact, keyword(fact)])) });
  // When the facts move between memo and attributes, the old copy is cleared, or a list would read stale values.
  if (state.indexed && state.published?.indexed === false) upsertMemo({ [FACTS_MEMO_KEY]: null });
  if (!state.indexed && state.published?.indexed) upsert(FACTS, () => undefined);
  state.published = { ...facts, indexed: state.indexed === true };
}

/** The memo names the owner only if it has a tenant or an issuer. Otherwise the `actor` fact says it all. */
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

function currentFacts(conversation: ConversationView): Facts {
  const { state, journal } = conversation;
  const { models, variant } = journal.spec ?? {};
  const model = state.turn ? models?.[state.turn.model]?.label : (state.published?.model ?? models?.[0]?.label);
  const actor = state.actor && actorKeyword(state.actor);
  return { agent: state.agent, actor, status: statusOf(conversation), model, variant };
}

/** Nothing is published before the first entry, which comes once a worker has said where the facts go. */
function changedFacts({ state, journal }: ConversationView, facts: Facts): (keyof Facts)[] {
  if (journal.head.seq === 0) return [];
  const { published } = state;
  if (published?.indexed !== (state.indexed === true))
    return FACTS.filter((fact) => (facts[fact] ?? published?.[fact]) !== undefined);
  return FACTS.filter((fact) => facts[fact] !== published[fact]);
}
