import type { ConversationInfo, ListOptions } from "../../client/index.ts";
import { OutlastError } from "../../core/base/errors.ts";
import { noteUnreadable, withClient } from "../client.ts";
import { note, plain, print, printJson, type Style, shellWord } from "../output/terminal.ts";

const COLUMNS: Record<string, (info: ConversationInfo) => string | undefined> = {
  CONVERSATION: (info) => info.workflowId,
  STATUS: (info) => (info.unreadable ? "unreadable" : info.status),
  ACTOR: (info) => info.actor,
  TENANT: (info) => info.tenant,
  TURNS: (info) => (info.unreadable ? undefined : String(info.turns)),
  "LAST ACTIVE": (info) => `${info.activeAt.slice(0, 19)}Z`,
  VARIANT: (info) => info.variant,
  TITLE: (info) => info.title,
  MODEL: (info) => info.model,
};
const STYLES: Partial<Record<ConversationInfo["status"], Style>> = { waiting: "yellow", failed: "red", ended: "dim" };

type Options = ListOptions & { limit: number; closed?: boolean; json?: boolean };

export async function list({ json, closed, limit, ...filter }: Options): Promise<void> {
  if (closed && filter.open) throw new OutlastError("Give --open or --closed, not both.");
  const open = closed ? false : filter.open;
  const found = await withClient((client) =>
    client.list({ ...filter, open, limit: limit + 1, onUnreadable: noteUnreadable }),
  );
  const page = found.slice(0, limit);
  if (json) printJson(page);
  else if (page.length > 0) printTable(page);
  else print("No conversation matches. The list covers this task queue, and lags by a moment.");
  for (const why of new Set(page.flatMap(({ unreadable }) => unreadable ?? []))) note(why, "yellow");
  if (found.length > limit) note(`There are more. Add --after ${shellWord(page.at(-1)?.cursor ?? "")}`, "dim");
}

function printTable(page: ConversationInfo[]): void {
  const columns = Object.entries(COLUMNS)
    .map(([title, cellOf]) => [title, ...page.map((info) => plain(cellOf(info) ?? "").replace(/\s/g, " "))])
    .filter(([, ...cells]) => cells.some(Boolean));
  const widths = columns.map((cells) => cells.reduce((widest, { length }) => Math.max(widest, length), 0));
  const row = (index: number): string =>
    columns
      .map((cells, column) => cells[index]?.padEnd(widths[column] ?? 0))
      .join("  ")
      .trimEnd();
  print(row(0), "bold");
  for (const [index, { status }] of page.entries()) print(row(index + 1), STYLES[status]);
}
