import type { Json } from "../base/json.ts";
import type { Agent, OutputValue } from "../define/agent.ts";
import type { HandoffsIn } from "../define/handoff-tool.ts";
import type { ToolSet, Unparsed } from "../define/tool.ts";
import { callsStartedBy, type Entry, entriesOf, type InScript, lastOf, textOf, totalsOf } from "../journal/entries.ts";
import type { CallStatus } from "../journal/outcome.ts";
import { type UndoReport, undoReportOf } from "../journal/undo.ts";
import { NO_USAGE, type Usage } from "../journal/usage.ts";

export interface Answer<Output = unknown, Call = UncheckedCall> {
  text: string;
  /** The validated value, if the agent has an `output` schema. */
  output: Output;
  calls: Call[];
  /** How many times the model replied in this turn. */
  steps: number;
  usage: Usage;
  /** A guardrail masked some of the text. */
  masked?: true;
  /** Only in a TurnError's `partial`: the turn was stopped while the model wrote `text`. */
  cut?: true;
  /** Only from `runAgent`: `calls` has only the last of them, since all would not fit in a workflow's result. */
  abridged?: true;
  /** What went wrong without failing the turn, such as an MCP server that was down. */
  warnings?: string[];
  /** Set if calls were to be undone during the turn, or as it ended without an answer. */
  undo?: UndoReport;
}

/** A call as the model proposed it, which may name any tool and hold any arguments. */
export interface UncheckedCall<Status = CallStatus> extends InScript {
  id: string;
  tool: string;
  input: Json;
  status: Status;
}

/** Only a call that ended `ok` is known to have matched its tool's schema. */
type CallOf<Tools extends ToolSet> = string extends keyof Tools
  ? UncheckedCall
  :
      | UncheckedCall<Exclude<CallStatus, "ok">>
      | {
          [Name in keyof Tools & string]: InScript & {
            id: string;
            tool: Name;
            input: Unparsed<NonNullable<Tools[Name]>["input"], { [key: string]: unknown }>;
            status: "ok";
          };
        }[keyof Tools & string];

/** The answer of an agent, or of any of `Agents` that it can hand over to. A handoff to another makes it untyped. */
export type AnswerOf<A, Agents = unknown> = Answer<OutputsOf<Reached<A, Agents>>, CallsOf<Reached<A, Agents>>>;

/** `A`, and each agent that it reaches by handoffs. */
type Reached<A, Agents, Seen = never, Next = Exclude<HandoffsOf<A>, Seen>> = [Next] extends [never]
  ? A
  : Reached<A | (Next extends keyof Agents ? Agents[Next] : Agent), Agents, Seen | Next>;

type HandoffsOf<A> = A extends Agent<infer Tools, infer _> ? HandoffsIn<Tools> : never;

type OutputsOf<A> = A extends Agent<infer _, infer Output> ? OutputValue<Output> : unknown;

type CallsOf<A> =
  A extends Agent<infer Tools, infer _> ? CallOf<A extends { mcp: object } ? ToolSet : Tools> : UncheckedCall;

/** A turn's answer so far, from its journal entries. */
export function answerOf(entries: readonly Entry[]): Answer {
  const replies = entriesOf(entries, "reply");
  const outcomes = new Map(entriesOf(entries, "outcome").map((outcome) => [outcome.callId, outcome]));
  const results = new Map(entriesOf(entries, "result").map((result) => [result.callId, result]));
  const [reply, end] = [replies.at(-1), lastOf(entries, "turn_end")];
  const warnings = entriesOf(entries, "warning").map(({ message }) => message);
  // A call that was reported as not undone may have been undone since.
  const undos = new Map(entriesOf(entries, "undo").map((each) => [each.key, each]));
  return {
    text: reply ? textOf(reply) : "",
    output: reply?.output,
    calls: entries.flatMap(callsStartedBy).map(({ id, tool, input, parentCallId }) => {
      const outcome = outcomes.get(id);
      const status = (results.get(id) ?? outcome)?.status ?? "running";
      return { id, tool, input: outcome?.input ?? input, status, ...(parentCallId && { parentCallId }) };
    }),
    ...(end ? totalsOf(end) : { steps: replies.length, usage: NO_USAGE }),
    ...(reply?.masked && { masked: true }),
    ...(reply?.stop === "cut" && { cut: true }),
    ...(warnings.length > 0 && { warnings }),
    ...(undos.size > 0 && { undo: undoReportOf([...undos.values()]) }),
  };
}
