import type { Request } from "../../core/journal/request.ts";
import { NEVER } from "../../core/wire/unknown.ts";
import { exactJson, shellWord } from "./terminal.ts";

const KINDS: Record<Request["kind"], { title: string; commands: [name: string, flags: string][] }> = {
  approval: {
    title: "Needs approval",
    commands: [
      ["approve", ""],
      ["deny", ""],
    ],
  },
  unknown: {
    title: "Outcome unknown",
    commands: [
      ["settle", " --happened"],
      ["settle", " --not-happened"],
    ],
  },
  result: {
    title: "Waits for a result",
    commands: [
      ["resolve", " --result <json>"],
      ["deny", ""],
    ],
  },
};

/** The call in full, since a decision is about its exact arguments. */
export function describeRequest({ kind, agent, tool, input, reason, expiresAt }: Request): string {
  const question = `${KINDS[kind].title}${agent ? `, for the sub-agent ${agent}` : ""}`;
  return [
    `${question}: ${tool} ${exactJson(input)}`,
    ...(reason ? [`  ${reason.replace(/\s+/g, " ")}`] : []),
    ...(expiresAt === NEVER ? [] : [`  Expires ${expiresAt}`]),
  ].join("\n");
}

export function howToAnswer(workflowId: string, { id, kind }: Pick<Request, "id" | "kind">): string {
  const target = `${shellWord(workflowId)} ${shellWord(id)}`;
  return KINDS[kind].commands.map(([name, flags]) => `  outlast ${name} ${target}${flags}`).join("\n");
}
