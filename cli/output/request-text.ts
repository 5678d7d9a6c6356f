import { type AnswerVerdict, consentIn, questionIn, REQUEST_KINDS, type Request } from "../../core/journal/request.ts";
import { NEVER } from "../../core/wire/unknown.ts";
import { exactJson, shellWord } from "./terminal.ts";

const COMMANDS: Record<AnswerVerdict, [name: string, flags: string][]> = {
  approved: [["approve", ""]],
  denied: [["deny", ""]],
  resolved: [["resolve", " --result <json>"]],
  settled: [
    ["settle", " --happened"],
    ["settle", " --not-happened"],
  ],
};

/** The call in full, since a decision is about its exact arguments. */
export function describeRequest({ kind, agent, tool, input, reason, url, expiresAt }: Request): string {
  const question = `${REQUEST_KINDS[kind].title}${agent ? `, for the sub-agent ${agent}` : ""}`;
  const about = kind === "question" ? describeQuestion(questionIn({ input })) : `${tool} ${exactJson(input)}`;
  return [
    `${question}: ${kind === "consent" ? describeConsent(consentIn({ input })) : about}`,
    ...(url ? [`  Open ${url}`] : []),
    ...(reason ? [`  ${reason.replace(/\s+/g, " ")}`] : []),
    ...(expiresAt === NEVER ? [] : [`  Expires ${expiresAt}`]),
  ].join("\n");
}

function describeConsent({ server, scopes }: ReturnType<typeof consentIn>): string {
  return `MCP server "${server}"${scopes.length > 0 ? `, for ${scopes.join(", ")}` : ""}`;
}

function describeQuestion({ question, choices }: ReturnType<typeof questionIn>): string {
  const flat = (text: string): string => text.replace(/\s+/g, " ");
  return [flat(question), ...choices.map((choice, index) => `  ${index + 1}. ${flat(choice)}`)].join("\n");
}

export function howToAnswer(workflowId: string, { id, kind }: Pick<Request, "id" | "kind">): string {
  const target = `${shellWord(workflowId)} ${shellWord(id)}`;
  const commands = REQUEST_KINDS[kind].verdicts.flatMap((verdict) => COMMANDS[verdict]);
  return commands.map(([name, flags]) => `  outlast ${name} ${target}${flags}`).join("\n");
}
