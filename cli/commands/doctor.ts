import { type Finding, runChecks } from "../../doctor/index.ts";
import { print, printJson } from "../output/terminal.ts";

const SYMBOLS = { ok: ["✓", "green"], failed: ["✗", "red"], info: ["·", undefined] } as const;

export async function doctor(options: { config?: string; json?: boolean }): Promise<void> {
  const findings: Finding[] = [];
  for await (const finding of runChecks(options.config)) {
    findings.push(finding);
    const [symbol, style] = SYMBOLS[finding.status];
    if (!options.json) print(`${symbol} ${finding.subject}: ${finding.detail}`, style);
  }
  if (options.json) printJson(findings);
  if (findings.some(({ status }) => status === "failed")) process.exitCode = 1;
}
