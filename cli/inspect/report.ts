import { actorLabel } from "../../core/base/actor.ts";
import type { Entry } from "../../core/journal/entries.ts";
import { Timeline, type TimelineItem } from "../../core/views/timeline.ts";
import { counted, describeItem, timesLine, usageLine } from "../../core/views/timeline-text.ts";
import type { ConversationExport, ExportGap } from "../../core/wire/export.ts";
import { describeRequest, howToAnswer } from "../output/request-text.ts";
import { exactJson, print, printJson, type Style } from "../output/terminal.ts";
import { gapText } from "./source.ts";

const TEXT_LENGTH = 300;
const STYLES = { user: "cyan", bad: "red", wait: "yellow", quiet: "dim" } as const satisfies Record<string, Style>;

export interface ReportOptions {
  json?: boolean;
  follow?: boolean;
  full?: boolean;
}

type Row = TimelineItem | ({ type: "gap" } & ExportGap);

/** Prints a conversation as its entries come: as text, as one JSON document, or when following as JSON Lines. */
export class Report {
  readonly #about: Pick<ConversationExport, "workflowId" | "agent" | "actorId" | "tenant">;
  readonly #options: ReportOptions;
  readonly #timeline = new Timeline();
  readonly #rows: Row[] = [];
  #day = "";

  constructor({ workflowId, agent, actorId, tenant, entries, gaps }: ConversationExport, options: ReportOptions) {
    this.#about = { workflowId, agent, actorId, tenant };
    this.#options = options;
    if (!options.json)
      print(flat(`${workflowId}${actorId ? `, for ${actorLabel({ id: actorId, tenant })}` : ""}`), "bold");
    const placeOf = (each: Entry | ExportGap): number => ("seq" in each ? each.seq : each.from);
    for (const each of [...entries, ...gaps].sort((a, b) => placeOf(a) - placeOf(b))) this.add(each);
  }

  add(next: Entry | ExportGap): void {
    if (!("seq" in next) && !next.onlyAgents) this.#timeline.skip();
    const row: Row | undefined = "seq" in next ? this.#timeline.add(next) : { type: "gap", ...next };
    if (!row) return;
    if (!this.#options.json) this.#print(row);
    else if (this.#options.follow) print(exactJson(row));
    else this.#rows.push(row);
  }

  end(): void {
    const { totals, open } = this.#timeline;
    const { json, follow } = this.#options;
    if (json && follow) print(exactJson({ type: "totals", ...totals, open }));
    else if (json) printJson({ ...this.#about, totals, open, timeline: this.#rows });
    else this.#printEnd();
  }

  #print(row: Row): void {
    if (row.type === "gap") return void print(gapText(row), "red");
    const [day, time] = [row.at.slice(0, 10), row.at.slice(11, 19)];
    if (day !== this.#day) print(`${day}, times in UTC`, "dim");
    this.#day = day;
    const { head, lines, tone } = describeItem(row, this.#options.full ? Infinity : TEXT_LENGTH);
    print(`${time}  ${head}`, tone && STYLES[tone]);
    for (const line of lines) print(`${" ".repeat(12)}${line}`);
    if (row.type === "turn_end") print();
  }

  #printEnd(): void {
    const { totals, open } = this.#timeline;
    if (open.turn) print();
    for (const request of open.requests) {
      print(describeRequest(request), "yellow");
      print(`${howToAnswer(this.#about.workflowId, request)}\n`, "dim");
    }
    const running = open.calls.filter(({ callId }) => !open.requests.some((request) => request.callId === callId));
    for (const { tool, callId } of running) print(flat(`Not ended: ${tool} (${callId})`), "yellow");
    const calls = Object.entries(totals.calls);
    const total = calls.reduce((sum, [, amount]) => sum + amount, 0);
    const statuses = total > 0 ? ` (${calls.map(([status, amount]) => `${amount} ${status}`).join(", ")})` : "";
    const turns = `${counted(totals.turns, "turn")}${open.turn ? " and one that has not ended" : ""}`;
    print(`Total   ${turns}, ${counted(totals.steps, "step")}, ${counted(total, "call")}${statuses}`, "bold");
    print(`Time    ${timesLine(totals.time)}`, "bold");
    print(`Spend   ${usageLine(totals.usage)}`, "bold");
  }
}

function flat(text: string): string {
  return text.replace(/\s+/g, " ");
}
