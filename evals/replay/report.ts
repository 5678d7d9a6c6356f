import type { Json } from "../../core/base/json.ts";
import { clip } from "../../core/base/text.ts";
import { totalTokens, type Usage } from "../../core/journal/usage.ts";
import { columns, oneLine, plural, quote } from "../text.ts";

export const REPLAY_VERSION = 1;

export interface ReplayReport {
  version: typeof REPLAY_VERSION;
  workflowId: string;
  /** The variant, model or instructions that the steps were replayed with. */
  label: string;
  /** Every step was replayed, and each made the recorded choice. */
  same: boolean;
  /** The `number` of the first step that made a different choice. */
  firstDifference?: number | undefined;
  steps: ReplayedStep[];
  /** Of the steps that were replayed: as recorded, and now. */
  usage: { recorded: Usage; replayed: Usage };
}

export interface ReplayedStep {
  /** From 1, across turns. */
  number: number;
  /** The id and the text of the message that started its turn. */
  turn: string;
  message: string;
  /** `skipped` means that the record lacks what the model was sent, and `error` that the model gave no reply. */
  status: "same" | "different" | "skipped" | "error";
  difference?: "tools" | "arguments" | "output" | "ending" | undefined;
  recorded: Choice;
  replayed?: Choice;
  /** Why it was skipped or failed, or what its prompt lacked. */
  note?: string | undefined;
}

/** What a reply chose to do. */
export interface Choice {
  /** The calls, with small mistakes in their arguments repaired. `problem` says why one would not have run. */
  calls: { tool: string; input: Json; problem?: string }[];
  text: string;
  output?: Json | undefined;
  /** Set if a reply with no calls cannot stand as an answer. */
  ending?: "blocked" | "cut off" | "unusable" | undefined;
  usage: Usage;
}

const DIFFERENCES = {
  tools: "other tools",
  arguments: "other arguments",
  output: "another output",
  ending: "another ending",
};

/** A replay's report for a person: each step under its message, with both choices where they differ. */
export function replayTable({ workflowId, label, steps, firstDifference, usage }: ReplayReport): string {
  const count = (status: ReplayedStep["status"]): number => steps.filter((step) => step.status === status).length;
  const listed = steps.flatMap((step, index) => [
    ...(step.turn === steps[index - 1]?.turn ? [] : ["", `> ${clip(step.message, 200)}`]),
    ...stepLines(step),
  ]);
  const lost = count("error") + count("skipped");
  const verdict = [
    `${count("same")} of ${plural(steps.length, "step")} made the recorded choice.`,
    firstDifference !== undefined && `The first difference is at step ${firstDifference}.`,
    lost > 0 && `${lost} could not be replayed.`,
  ];
  const spent = lost < steps.length ? [`Recorded: ${spendOf(usage.recorded)}. Now: ${spendOf(usage.replayed)}.`] : [];
  return [`${workflowId}, put to ${label}`, ...listed, "", verdict.filter(Boolean).join(" "), ...spent]
    .map(oneLine)
    .join("\n");
}

function stepLines({ number, status, difference, recorded, replayed, note }: ReplayedStep): string[] {
  const head = `${{ same: "✓", different: "✗", skipped: "·", error: "!" }[status]} step ${number}`;
  if (!replayed) return [`${head}: ${note}`];
  const notes = note ? [`    ${note}`] : [];
  const isReworded = replayed.calls.length === 0 && replayed.output === undefined && recorded.text !== replayed.text;
  if (!difference && !isReworded) return [`${head}: ${linesOf(recorded).join(", ")}`, ...notes];
  const rows = Object.entries({ recorded, now: replayed }).flatMap(([side, choice]) =>
    linesOf(choice).map((line, index) => [index === 0 ? side : "", line]),
  );
  const title = difference ? DIFFERENCES[difference] : "an answer, in other words";
  return [`${head}: ${title}`, ...columns(rows).map((row) => `    ${row}`), ...notes];
}

function linesOf({ calls, text, output, ending }: Choice): string[] {
  if (calls.length === 0) return [`${ending ?? "answer"} ${quote(output ?? text, 400)}`];
  return calls.map(
    ({ tool, input, problem }) => `${tool} ${quote(input, 400)}${problem ? ` is invalid: ${clip(problem, 200)}` : ""}`,
  );
}

function spendOf(usage: Usage): string {
  const cost = usage.cost === undefined ? "" : `, cost ${Number(usage.cost.toPrecision(3))}`;
  return `${plural(totalTokens(usage), "token")}${cost}`;
}
