import { BASE } from "../../core/define/variants.ts";
import { directionOf, showDifference, showEstimate, showRate } from "../figures/measure.ts";
import { columns, oneLine } from "../text.ts";
import { ENOUGH, MEASURES, type VariantFigure, type VariantReport, type VariantsReport } from "./report.ts";

const FIGURES = Object.keys(MEASURES) as VariantFigure[];

/** A canary's report for a person: each variant beside the base, and a verdict on it. */
export function variantsTable({ agent, from, sampled, unread, variants: [base, ...others] }: VariantsReport): string {
  const blocks = others.flatMap((variant) => ["", ...blockOf(base as VariantReport, variant), "", verdictOf(variant)]);
  return [
    `${agent}, in ${sampled ? "a sample of the" : "the"} conversations since ${from.slice(0, 16)}Z`,
    ...(blocks.length > 0 ? blocks : ["", "No variant has finished a turn yet."]),
    "",
    ...unread.map(({ workflowId, variant, error }) => `Left out of ${variant}, unread: ${workflowId}. ${error}`),
    "In brackets: intervals over conversations, 95% for a figure and 99% for a difference.",
  ]
    .map(oneLine)
    .join("\n");
}

function blockOf(base: VariantReport, variant: VariantReport): string[] {
  const rows = FIGURES.map((name) => {
    const [measure, difference] = [MEASURES[name], variant.differences?.[name]];
    const figures = [base, variant].map((each) => showEstimate(measure, each.figures[name]));
    return [measure.label, ...figures, showDifference(measure, difference), directionOf(measure, difference) ?? ""];
  });
  return columns([
    ["", BASE, variant.name, "Difference"],
    ["Conversations", String(base.conversations), String(variant.conversations)],
    ["Turns", String(base.turns), String(variant.turns)],
    ...rows,
  ]);
}

function verdictOf({ name, verdict, differences }: VariantReport): string {
  if (verdict === "too_few")
    return `There are too few runs to tell: ${name} and ${BASE} each need ${ENOUGH} conversations.`;
  if (verdict !== "no_clear_difference") return `${name} is ${verdict} than ${BASE} in failed turns or invalid calls.`;
  const most = showRate(differences?.failures?.interval?.[1] ?? 1);
  return `${name} is not clearly different in failed turns or invalid calls. Up to ${most} more of all turns may still fail.`;
}
