// Writes the terms of Temporal's list queries, and reads what a conversation has published for lists.
import type { Client } from "@temporalio/client";
import type { temporal } from "@temporalio/proto";
import { type ActorFields, type ActorName, actorFields } from "../core/base/actor.ts";
import { MEMO_KEY, type Memo } from "../core/wire/conversation.ts";
import { ATTRIBUTES, OWNER_MEMO_KEY, SEARCH_FIELDS, SEARCH_MEMO_KEY, type SearchFields } from "../core/wire/search.ts";
import { valueIn } from "./grpc.ts";

export type Execution = temporal.api.workflow.v1.IWorkflowExecutionInfo;

type Published = Partial<SearchFields & ActorFields>;

const ESCAPED = /['"\\]/;

/** What a run has published in its memo and its attributes. It throws a KeyError if the memo cannot be decrypted. */
export async function publishedBy(
  session: { temporal: Client },
  execution: Execution,
): Promise<Published & Omit<Memo, "at"> & { at?: number }> {
  const memo = execution.memo?.fields;
  const counts = await valueIn<Memo>(session, memo?.[MEMO_KEY], execution.execution);
  const fields =
    (await valueIn<Published>(session, memo?.[SEARCH_MEMO_KEY], execution.execution)) ?? attributesOf(execution);
  const owner = await valueIn<ActorName>(session, memo?.[OWNER_MEMO_KEY], execution.execution);
  return { turns: 0, requests: 0, ...counts, ...fields, ...(owner && actorFields(owner)) };
}

function attributesOf(execution: Execution): Published {
  return Object.fromEntries(SEARCH_FIELDS.map((field) => [field, attributeIn(execution, ATTRIBUTES[field])]));
}

/** Temporal itself must read search attributes, so they are plain JSON, which no converter touches. */
export function attributeIn({ searchAttributes }: Execution, name: string): string | undefined {
  const data = searchAttributes?.indexedFields?.[name]?.data;
  return data?.length ? ([JSON.parse(Buffer.from(data).toString())].flat()[0] ?? undefined) : undefined;
}

export function quoted(text: string): string {
  return `'${text.replace(/['\\]/g, "\\$&")}'`;
}

export function termOf(attribute: string, value: string): string[] {
  return ESCAPED.test(value) ? startTermOf(attribute, value) : [`${attribute} = ${quoted(value)}`];
}

/** Matches a value up to its first quote or backslash: Temporal's SQL stores escape those twice, and find nothing. */
export function startTermOf(attribute: string, value: string): string[] {
  const [start] = value.split(ESCAPED);
  return start ? [`${attribute} STARTS_WITH ${quoted(start)}`] : [];
}
