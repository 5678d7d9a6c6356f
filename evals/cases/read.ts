import { ConfigError } from "../../core/base/errors.ts";
import { clip } from "../../core/base/text.ts";
import type { Actor } from "../../core/define/tool.ts";
import { quote, readText } from "../text.ts";
import { CASES_VERSION, type Case, type CaseTurn } from "./case.ts";
import { cannedResults, expectation } from "./expectation.ts";
import { fields, listOf, object, type Reader, text, time } from "./fields.ts";
import { parseSource, type SourceNode } from "./source.ts";

const SHOWN_MISTAKES = 20;

/** The cases of YAML, JSON or JSON Lines files. It throws one ConfigError, with a line for each case that is wrong. */
export async function readCases(files: readonly string[]): Promise<Case[]> {
  const cases: Case[] = [];
  const mistakes: string[] = [];
  for (const file of files) {
    const listed = parseSource(file, await readText(file)).flatMap(casesIn);
    if (listed.length === 0) mistakes.push(`${file}:1: the file has no cases.`);
    for (const { node, defaults } of listed) {
      try {
        const read = caseOf(node, defaults);
        const sameName = cases.find(({ name }) => name === read.name);
        if (sameName)
          throw node.mistake(`${sameName.where} is also named ${quote(read.name)}. Give each its own name.`);
        cases.push(read);
      } catch (error) {
        if (!(error instanceof ConfigError)) throw error;
        mistakes.push(error.message);
      }
    }
  }
  throwMistakes(mistakes);
  return cases;
}

export function throwMistakes(mistakes: readonly string[]): void {
  const distinct = [...new Set(mistakes)];
  const more = distinct.length > SHOWN_MISTAKES ? [`There are ${distinct.length - SHOWN_MISTAKES} more.`] : [];
  if (distinct.length > 0) throw new ConfigError([...distinct.slice(0, SHOWN_MISTAKES), ...more].join("\n"));
}

const actor: Reader<Actor> = (node) => {
  if (!(node.value instanceof Map)) return { id: text(node) };
  const { id, tenant, claims } = fields(node, "an actor", { id: text, tenant: text, claims: object });
  if (id === undefined) throw node.mistake("an actor needs an id.");
  return { id, ...(tenant && { tenant }), ...(claims && { claims }) };
};

const version: Reader<void> = (node) => {
  if (node.value === CASES_VERSION) return;
  throw node.mistake(`this Outlast reads version ${CASES_VERSION}. For ${quote(node.json)}, upgrade it.`);
};

const PER_TURN = { time, notes: text, results: cannedResults };
const SHARED = { version, agent: text, actor, ...PER_TURN };

type Defaults = ReturnType<typeof fields<typeof SHARED>>;

/** A document is a case, a list of cases, or `cases` beside their defaults. */
function casesIn(document: SourceNode): { node: SourceNode; defaults: Defaults }[] {
  const list = listOf((node) => node);
  const hasDefaults = document.value instanceof Map && document.value.has("cases");
  const { cases = [], ...defaults } = hasDefaults
    ? fields(document, "a case file", { ...SHARED, cases: list })
    : { cases: list(document) };
  return cases.map((node) => ({ node, defaults }));
}

function caseOf(node: SourceNode, defaults: Defaults): Case {
  const messages = listOf(messageOf);
  const own = fields(node, "a case", { name: text, message: messages, messages, ...SHARED, expect: expectation });
  if (own.message && own.messages) throw node.mistake("a case has message or messages, not both.");
  const listed = own.messages ?? own.message ?? [];
  const last = listed.at(-1);
  if (!last) throw node.mistake("a case needs a message.");
  if (own.expect && last.expect) throw node.mistake("the case's expect is its last message's, which has one too.");
  if (!own.expect && !listed.some(({ expect }) => expect))
    throw node.mistake("a case needs expect. To ask only that it ends in an answer, write expect: {}.");

  let { time, notes } = { ...defaults, ...own };
  const turns = listed.map((message): CaseTurn => {
    time = message.time ?? time;
    notes = message.notes ?? notes;
    const results = [message, own, defaults].map((scope) => scope.results ?? []);
    const expect = message.expect ?? (message === last ? own.expect : undefined);
    return { text: message.text, time, notes, results, expect };
  });
  return {
    where: node.where,
    name: own.name ?? clip(last.text.trim(), 80),
    agent: own.agent ?? defaults.agent,
    actor: own.actor ?? defaults.actor ?? { id: "anonymous" },
    turns,
  };
}

function messageOf(node: SourceNode): Pick<Defaults, keyof typeof PER_TURN> & Pick<CaseTurn, "text" | "expect"> {
  if (!(node.value instanceof Map)) return { text: text(node), expect: undefined };
  const fix = 'Write it as a text or with the key "text", and quote a text that holds ": ".';
  if (!node.value.has("text")) throw node.mistake(`this message has no text. ${fix}`);
  const read = fields(node, "a message", { text, ...PER_TURN, expect: expectation });
  return { ...read, text: read.text as string, expect: read.expect };
}
