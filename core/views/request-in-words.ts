// A request as text in a chat that has no form for it, and the answer that the user's next message gives.
import type { JsonObject } from "../base/json.ts";
import { describeField, type FormField, fieldsOf, formProblems, valueIn } from "../journal/form.ts";
import { consentIn, elicitationIn, questionIn, type Request } from "../journal/request.ts";

type Asked = Pick<Request, "kind" | "input" | "url">;

/** `problem` tells the user why their message does not answer the request. */
export type WordedAnswer =
  { verdict: "denied"; forNow?: true } | { verdict: "resolved"; result: JsonObject } | { problem: string };

const DECLINES = /^decline[.!]?$/i;
const ACCEPTS = /^(accept|done|ok|y|yes)[.!]?$/i;

export function isAskedInWords({ kind }: Pick<Request, "kind">): boolean {
  return kind === "question" || kind === "elicitation" || kind === "consent";
}

/** It reads well both as plain text and as Markdown. */
export function requestInWords(request: Asked): string {
  if (request.kind === "question") return questionIn(request).question;
  if (request.kind === "consent")
    return `Sign in to ${consentIn(request).server} to go on: ${request.url}\n\nTo go on without it for now, send a message. To refuse, send "decline".`;
  const asked = elicitationIn(request);
  const fields = fieldsIn(request);
  const list = asked.mode === "url" ? asked.url : fields.map((field) => `- ${describeField(field)}`).join("\n");
  return [`${asked.server} asks: ${asked.message}`, list, howToReply(fields)].filter(Boolean).join("\n\n");
}

/** What a message says to an MCP server's question, or to a sign-in, which any message but "decline" only puts off. */
export function answerInWords(request: Asked, message: string): WordedAnswer {
  const text = message.trim();
  if (DECLINES.test(text)) return { verdict: "denied" };
  if (request.kind === "consent") return { verdict: "denied", forNow: true };
  const asked = elicitationIn(request);
  const fields = fieldsIn(request);
  const result = valuesIn(text, fields);
  const problems = result && asked.mode === "form" ? formProblems(asked.schema, result) : [];
  if (result && problems.length === 0) return { verdict: "resolved", result };
  return { problem: [`That does not answer ${asked.server}.`, ...problems, howToReply(fields)].join(" ") };
}

function fieldsIn(request: Asked): FormField[] {
  const asked = elicitationIn(request);
  return asked.mode === "form" ? fieldsOf(asked.schema) : [];
}

function howToReply({ length }: readonly FormField[]): string {
  if (length === 0) return 'Reply "accept" or "decline".';
  return `Reply with ${length === 1 ? "the value" : '"name: value" for each field, separated by ";"'}, or with "decline".`;
}

/** Undefined if some of the text belongs to no field. */
function valuesIn(text: string, fields: readonly FormField[]): JsonObject | undefined {
  const typed = new Map<FormField, string>();
  let field = fields.length === 1 ? fields[0] : undefined;
  if (!field && ACCEPTS.test(text)) return {};
  // Each piece keeps the separator before it, which a value may contain.
  for (const piece of text.split(/(?=[;\n])/)) {
    const [label = "", name = ""] = /^[;\s]*([^:]*):/.exec(piece) ?? [];
    const named = fields.find((each) => each.name.toLowerCase() === name.trim().toLowerCase());
    field = named ?? field;
    if (!field) return undefined;
    typed.set(field, named ? piece.slice(label.length) : (typed.get(field) ?? "") + piece);
  }
  const given = [...typed].filter(([, value]) => value.trim() !== "");
  return Object.fromEntries(given.map(([each, value]) => [each.name, valueIn(each, value.trim())]));
}
