import { describeField, fieldsOf } from "../../core/journal/form.ts";
import {
  type AnswerVerdict,
  consentIn,
  type Elicitation,
  elicitationIn,
  questionIn,
  REQUEST_KINDS,
  type Request,
} from "../../core/journal/request.ts";
import { NEVER } from "../../core/wire/unknown.ts";
import { exactJson, programName, shellWord } from "./terminal.ts";

const COMMANDS: Record<AnswerVerdict, [name: string, flags: string][]> = {
  approved: [["approve", ""]],
  denied: [["deny", ""]],
  resolved: [["resolve", " --result <json>"]],
  settled: [
    ["settle", " --happened"],
    ["settle", " --not-happened"],
  ],
};

/** The kinds of request that are not about a call's arguments. */
const ABOUT: Partial<Record<Request["kind"], (input: Request["input"]) => string>> = {
  question: (input) => describeQuestion(questionIn({ input })),
  consent: (input) => describeConsent(consentIn({ input })),
  elicitation: (input) => describeElicitation(elicitationIn({ input })),
};

/** The call in full, since a decision is about its exact arguments. */
export function describeRequest({ kind, agent, tool, input, reason, url, expiresAt }: Request): string {
  const question = `${REQUEST_KINDS[kind].title}${agent ? `, for the sub-agent ${agent}` : ""}`;
  const about = ABOUT[kind]?.(input) ?? `${tool} ${exactJson(input)}`;
  return [
    `${question}: ${about}`,
    ...(url ? [`  Open ${url}`] : []),
    ...(reason ? [`  ${reason.replace(/\s+/g, " ")}`] : []),
    ...(expiresAt === NEVER ? [] : [`  Expires ${expiresAt}`]),
  ].join("\n");
}

function describeConsent({ server, scopes }: ReturnType<typeof consentIn>): string {
  return `MCP server "${server}"${scopes.length > 0 ? `, for ${scopes.join(", ")}` : ""}`;
}

function describeElicitation(asked: Elicitation): string {
  const lines =
    asked.mode === "url"
      ? [`  Open ${asked.url}`, "  Accept once you are done there."]
      : fieldsOf(asked.schema).map((field) => `  ${describeField(field)}`);
  return [`(${asked.server}) ${asked.message.replace(/\s+/g, " ")}`, ...lines].join("\n");
}

function describeQuestion({ question, choices }: ReturnType<typeof questionIn>): string {
  const flat = (text: string): string => text.replace(/\s+/g, " ");
  return [flat(question), ...choices.map((choice, index) => `  ${index + 1}. ${flat(choice)}`)].join("\n");
}

export function howToAnswer(workflowId: string, { id, kind }: Pick<Request, "id" | "kind">): string {
  const target = `${shellWord(workflowId)} ${shellWord(id)}`;
  const commands = REQUEST_KINDS[kind].verdicts.flatMap((verdict) => COMMANDS[verdict]);
  return commands.map(([name, flags]) => `  ${programName()} ${name} ${target}${flags}`).join("\n");
}
