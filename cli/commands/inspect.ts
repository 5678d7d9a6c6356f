import type { Link } from "../../client/connection/link.ts";
import { OutlastError } from "../../core/base/errors.ts";
import type { ConversationExport } from "../../core/wire/export.ts";
import { Report, type ReportOptions } from "../inspect/report.ts";
import { exportIn, exportOf, withConversation } from "../inspect/source.ts";
import { printStep } from "../inspect/step.ts";
import { stopRequested } from "../process.ts";

interface InspectOptions extends ReportOptions {
  step?: number;
  config?: string | false;
}

export async function inspect(target: string, options: InspectOptions): Promise<void> {
  const { follow, full, step } = options;
  if (step !== undefined && (follow || full)) {
    throw new OutlastError("--step prints one prompt, whole. Leave out --follow and --full.");
  }
  if (step === undefined && options.config) throw new OutlastError("--config is read only with --step.");
  const saved = await exportIn(target);
  if (saved && follow) throw new OutlastError("A file does not change. Give --follow a workflow id.");
  if (saved) return show(saved, options);
  await withConversation(target, async (link) => {
    const exported = await exportOf(link, step !== undefined);
    return follow ? showAndFollow(link, exported, options) : show(exported, options);
  });
}

async function show(exported: ConversationExport, options: InspectOptions): Promise<void> {
  if (options.step === undefined) new Report(exported, options).end();
  else await printStep(exported, options.step, options);
}

/** Until the conversation ends, Ctrl-C, or the reader of a pipe has gone. */
async function showAndFollow(link: Link, exported: ConversationExport, options: ReportOptions): Promise<void> {
  const { followEntries } = await import("../../client/follow/follow.ts");
  const stop = new AbortController();
  void stopRequested().then(() => stop.abort());
  process.stdout.once("error", () => stop.abort());
  const report = new Report(exported, options);
  try {
    for await (const entry of followEntries(link, exported.entries.at(-1)?.seq ?? 0, stop.signal)) {
      report.add(entry.type === "gap" ? { from: entry.seq - entry.entries + 1, to: entry.seq } : entry);
    }
  } catch (error) {
    if (!stop.signal.aborted) throw error;
  }
  report.end();
}
