// jiti bench/chart.ts results.json chart.svg
import { readFileSync, writeFileSync } from "node:fs";
import { type Figure, type Results, rounded } from "./figures.ts";

const ROWS = [
  { contender: "outlast", label: "Outlast", colour: "#2f81f7" },
  { contender: "ai-sdk", label: "@temporalio/ai-sdk", colour: "#8b949e" },
  { contender: "strands", label: "@temporalio/strands-agents", colour: "#8b949e" },
  { contender: "floor", label: "Bare workflow (the floor)", colour: "#8b949e80" },
];
const PANELS = [
  { name: "History", title: "History size" },
  { name: "Time a step", title: "Time a step" },
  { name: "CPU a step, worker", title: "Worker CPU a step" },
];
/** It has about the same contrast with a white page as with a dark one. */
const INK = "#737b85";
const [LABELS, PANEL, BAR, TOP, ROW] = [228, 215, 130, 36, 30];

const [source, target] = process.argv.slice(2);
if (!source || !target) fail("Usage: jiti bench/chart.ts <results.json> <chart.svg>");
const figures = (JSON.parse(readFileSync(source, "utf8")) as Results).jobs.steps ?? [];
const calls = figures.find(({ unit }) => unit === "calls")?.value;
const caption = `One turn of ${Number(calls)} tool calls with 4 KB results, against a mock model. Medians; shorter is better.`;
const [width, height] = [LABELS + PANELS.length * PANEL, TOP + ROWS.length * ROW + 34];

writeFileSync(
  target,
  [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}" viewBox="0 0 ${width} ${height}" role="img" font-family="system-ui, sans-serif" font-size="14" fill="${INK}">`,
    `<title>${caption}</title>`,
    ...ROWS.map(({ label }, row) => text(label, LABELS - 14, row, 'text-anchor="end"')),
    ...PANELS.flatMap(panel),
    `<text x="${width / 2}" y="${height - 8}" font-size="13" text-anchor="middle">${caption}</text>`,
    "</svg>\n",
  ].join("\n"),
);

/** Every scale is linear and starts at zero. */
function panel({ name, title }: (typeof PANELS)[number], index: number): string[] {
  const x = LABELS + index * PANEL;
  const bars = ROWS.map(({ contender, colour }) => ({ colour, ...figureOf(name, contender) }));
  const most = Math.max(...bars.map(({ value }) => value));
  return [
    `<text x="${x}" y="20" font-size="15" font-weight="600">${title}</text>`,
    ...bars.flatMap(({ value, unit, colour }, row) => {
      const length = Math.max(1, Math.round((value / most) * BAR));
      const amount = unit === "KB" && value >= 1000 ? `${rounded(value / 1000)} MB` : `${rounded(value)} ${unit}`;
      const bar = `<rect x="${x}" y="${TOP + row * ROW}" width="${length}" height="20" fill="${colour}"/>`;
      return [bar, text(amount, x + length + 6, row)];
    }),
  ];
}

function text(words: string, x: number, row: number, attributes = ""): string {
  const emphasis = row === 0 ? ` font-weight="600" fill="${ROWS[0]?.colour}"` : "";
  return `<text x="${x}" y="${TOP + row * ROW + 15}"${emphasis}${attributes && ` ${attributes}`}>${words}</text>`;
}

function figureOf(name: string, contender: string): Figure {
  const found = figures.find((figure) => figure.name === name && figure.contender === contender);
  return found ?? fail(`${source} has no "${name}" for ${contender}. Save a run of "--peers steps".`);
}

function fail(message: string): never {
  console.error(message);
  process.exit(2);
}
