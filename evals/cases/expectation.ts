import { MODEL_FAULTS } from "../trials/judge.ts";
import type { AnswerPattern, CallPattern, CannedResult, Expectation } from "./case.ts";
import { count, fields, flag, listOf, object, pattern, type Reader, regex, text } from "./fields.ts";
import type { SourceNode } from "./source.ts";

const CALL = { tool: text, input: pattern(object) };
const json = (node: SourceNode): SourceNode["json"] => node.json;

export const expectation: Reader<Expectation> = (node) => {
  const read = fields(node, "expect", {
    calls: listOf(call),
    ordered: flag,
    allow: listOf(call),
    never: listOf(call),
    answer,
    output: pattern(json),
    maxSteps: count,
    error: reason,
  });
  const idle = (["ordered", "allow"] as const).find((key) => read[key] !== undefined && !read.calls);
  if (idle) throw node.mistake(`${idle} qualifies calls, which is missing. For none, write calls: [].`);
  return read;
};

/** A map from tools to their results, or a list whose items may also pick by input, or fail. */
export const cannedResults: Reader<CannedResult[]> = (node) => {
  const { value } = node;
  if (value instanceof Map) return [...value].map(([tool, { where, json }]) => ({ where, tool, result: json }));
  if (!Array.isArray(value)) throw node.mistake("expected a map from tools to their results, or a list of results.");
  return value.map((item) => {
    const { tool, ...read } = fields(item, "a result", { ...CALL, result: json, error: text });
    if (tool === undefined || "result" in read === "error" in read)
      throw item.mistake("a result in a list needs its tool, and either result or error.");
    return { where: item.where, tool, ...read };
  });
};

/** A tool's name, or `{ tool, input }`. */
function call(node: SourceNode): CallPattern {
  const { where } = node;
  if (!(node.value instanceof Map)) return { where, tool: text(node) };
  const { tool, input } = fields(node, "a call", CALL);
  if (tool === undefined) throw node.mistake("a call needs its tool.");
  return { where, tool, input };
}

function answer(node: SourceNode): AnswerPattern {
  if (!(node.value instanceof Map)) return { contains: listOf(text)(node) };
  return fields(node, "answer", { contains: listOf(text), excludes: listOf(text), matches: regex, equals: text });
}

function reason(node: SourceNode): string {
  if (MODEL_FAULTS.includes(text(node))) return text(node);
  throw node.mistake(`expected the reason that the turn fails with: ${MODEL_FAULTS.join(", ")}.`);
}
