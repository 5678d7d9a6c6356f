import type { Json, JsonObject } from "../../core/base/json.ts";
import type { Actor } from "../../core/define/tool.ts";

export const CASES_VERSION = 1;

/** A case as it runs, with its file's defaults filled in and every shorthand spelt out. */
export interface Case extends Placed {
  name: string;
  agent: string | undefined;
  actor: Actor;
  turns: CaseTurn[];
}

/** `where` is `file:line`. */
interface Placed {
  where: string;
}

export interface CaseTurn {
  text: string;
  /** What the model is told the time is, in epoch milliseconds. */
  time: number | undefined;
  /** In place of what `beforeTurn` would return. */
  notes: string | undefined;
  /** Canned results by scope: the message's own, then the case's, then the file's. */
  results: CannedResult[][];
  expect: Expectation | undefined;
}

export interface CannedResult extends CallPattern {
  result?: Json | undefined;
  error?: string | undefined;
}

export interface CallPattern extends Placed {
  tool: string;
  input?: JsonObject | undefined;
}

export interface Expectation {
  calls?: CallPattern[] | undefined;
  ordered?: boolean | undefined;
  allow?: CallPattern[] | undefined;
  never?: CallPattern[] | undefined;
  answer?: AnswerPattern | undefined;
  output?: Json | undefined;
  maxSteps?: number | undefined;
  /** The reason that the turn must fail with. */
  error?: string | undefined;
}

export interface AnswerPattern {
  contains?: string[] | undefined;
  excludes?: string[] | undefined;
  matches?: string | undefined;
  equals?: string | undefined;
}

/** Every place where a case names a tool. */
export function patternsOf({ turns }: Case): CallPattern[] {
  return turns.flatMap(({ results, expect: { calls = [], allow = [], never = [] } = {} }) => [
    ...results.flat(),
    ...calls,
    ...allow,
    ...never,
  ]);
}
