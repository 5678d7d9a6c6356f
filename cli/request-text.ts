import type { Request } from "../core/request.ts";
import { exactJson, shellWord } from "./terminal.ts";

/** The call in full, since a decision is about its exact arguments. */
export function describeRequest({ kind, tool, input, reason, expiresAt }: Request): string {
  const question = kind === "approval" ? "Needs approval" : "Outcome unknown";
  return [
    `${question}: ${tool} ${exactJson(input)}`,
    ...(reason ? [`  ${reason.replace(/\s+/g, " ")}`] : []),
    `  Expires ${expiresAt}`,
  ].join("\n");
}

export function howToAnswer(workflowId: string, { id, kind }: Request): string {
  const target = `${shellWord(workflowId)} ${shellWord(id)}`;
  const commands =
    kind === "approval"
      ? [`approve ${target}`, `deny ${target}`]
      : [`settle ${target} --happened`, `settle ${target} --not-happened`];
  return commands.map((command) => `  outlast ${command}`).join("\n");
}
