import { existsSync } from "node:fs";
import type { Contender } from "../../evals/contender.ts";
import { replay } from "../../evals/replay/replay.ts";
import { replayTable } from "../../evals/replay/report.ts";
import { saveCase } from "../../evals/replay/save.ts";
import { readText } from "../../evals/text.ts";
import { CONFIG_NAMES, loadConfig } from "../../workers/load-config.ts";
import { exportIn, exportOf, withConversation } from "../inspect/source.ts";
import { note, print, printJson, progressBar } from "../output/terminal.ts";

/** `instructions` is the name of a file here. */
interface ReplayCommandOptions extends Contender {
  config?: string;
  concurrency?: number;
  save?: string;
  json?: boolean;
}

export async function replayCommand(source: string, options: ReplayCommandOptions): Promise<void> {
  const { save, json, concurrency, variant, model, instructions } = options;
  const contender = { variant, model, instructions: instructions && (await readText(instructions)).trim() };
  const conversation = (await exportIn(source)) ?? (await withConversation(source, (link) => exportOf(link, true)));
  if (save) {
    const warnings = await saveCase(conversation, save);
    note(
      `Added ${conversation.workflowId} to ${save}. It expects the calls that were made, so check that they were right.`,
    );
    for (const warning of warnings) note(warning, "yellow");
    if (Object.values(contender).every((part) => part === undefined))
      return json ? printJson({ save, warnings }) : undefined;
  }

  const hasConfig = options.config || variant || CONFIG_NAMES.some((name) => existsSync(name));
  const bar = progressBar();
  const report = await replay(conversation, {
    ...contender,
    concurrency,
    config: hasConfig ? await loadConfig(options.config) : undefined,
    token: process.env.OUTLAST_ACTOR_TOKEN || undefined,
    onProgress: ({ done, total }) => bar.show(done, total, "steps"),
  }).finally(bar.clear);
  if (json) printJson(report);
  else print(replayTable(report));
  if (!report.same) process.exitCode = 1;
}
