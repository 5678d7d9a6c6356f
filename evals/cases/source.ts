import {
  isAlias,
  isMap,
  isScalar,
  isSeq,
  LineCounter,
  parseAllDocuments,
  type Scalar,
  visit,
  type YAMLError,
} from "yaml";
import { ConfigError } from "../../core/base/errors.ts";
import { inexactNumber, type Json } from "../../core/base/json.ts";
import { causeOf } from "../../core/base/text.ts";
import { quote } from "../text.ts";

/**
 * A value from a case file, with its place. A bare scalar keeps its spelling too, since only the field that it stands
 * in can tell whether `12.50` is a number or a text.
 */
export class SourceNode {
  readonly where: string;
  readonly value: string | number | boolean | null | SourceNode[] | Map<string, SourceNode>;
  readonly spelling: string | undefined;

  constructor(where: string, value: SourceNode["value"], spelling?: string) {
    this.where = where;
    this.value = value;
    this.spelling = spelling;
  }

  get json(): Json {
    const { value } = this;
    if (value instanceof Map) return Object.fromEntries([...value].map(([key, member]) => [key, member.json]));
    return Array.isArray(value) ? value.map((item) => item.json) : value;
  }

  mistake(message: string): ConfigError {
    return new ConfigError(`${this.where}: ${message}`);
  }
}

const DECIMAL = /^-?(?:(?:0|[1-9]\d*)(?:\.\d+)?|\.\d+)(?:[eE][+-]?\d+)?$/;
const COMMA = "Between { and }, a comma ends a value. Quote a text that holds one, and write 12,000 as 12000.";
/** A no-break space, often pasted from a web page, where YAML needs a space: in an indent, or after a key or a dash. */
const FALSE_SPACE = /^ *(?:-|(?:- +)?[\w$]+:)?\u00a0/m;
const RETYPE = "YAML takes a no-break space for text. Type an ordinary space in its place.";

/** Each document of a YAML or JSON file, or each line of a JSON Lines file. */
export function parseSource(file: string, text: string): SourceNode[] {
  if (!/\.(jsonl|ndjson)$/i.test(file)) return parseYaml(text, (line) => `${file}:${line}`);
  return text.split("\n").flatMap((line, index) => {
    const where = `${file}:${index + 1}`;
    if (!line.trim()) return [];
    try {
      JSON.parse(line.trim());
    } catch (error) {
      const cause = /^[[{]$/.test(line.trim()) ? "For indented JSON, name the file .json." : causeOf(error);
      throw new ConfigError(`${where}: each line must be one whole case in JSON. ${cause}`);
    }
    // Unlike JSON.parse, the YAML parser reports a repeated key and keeps the digits of a long number.
    return parseYaml(line.trim(), () => where);
  });
}

function parseYaml(text: string, placeOf: (line: number) => string): SourceNode[] {
  const lineCounter = new LineCounter();
  const at = (offset = 0): string => placeOf(lineCounter.linePos(offset).line);
  // The core schema holds even under a %YAML 1.1 line, so `no` and dates are always text.
  const documents = parseAllDocuments(text, { lineCounter, schema: "core", prettyErrors: false });
  return documents.flatMap((document) => {
    visit(document, { Scalar: (_, node) => checkBare(node, text, at) });
    const [problem] = [...document.errors, ...document.warnings];
    if (problem) throw new ConfigError(`${at(problem.pos[0])}: ${problem.message}.${hintFor(problem, text)}`);
    const anchored = new Map<string, SourceNode>();

    const read = (node: unknown, where: string): SourceNode => {
      if (isAlias(node)) {
        const known = anchored.get(node.source);
        if (known) return known;
        throw new ConfigError(`${where}: *${node.source} has no &${node.source} before it. If it is text, quote it.`);
      }
      const written = isScalar(node) ? scalarOf(node, where) : new SourceNode(where, membersOf(node, where));
      const { anchor } = (node ?? {}) as { anchor?: string };
      if (anchor) anchored.set(anchor, written);
      return written;
    };
    const start = (node: unknown): string => at((node as Scalar | null)?.range?.[0]);
    const membersOf = (node: unknown, where: string): SourceNode["value"] => {
      if (isSeq(node)) return node.items.map((item) => read(item, start(item)));
      if (!isMap(node)) return null;
      const members = node.items.map(({ key, value }): [string, SourceNode] => {
        if (!isScalar(key)) throw new ConfigError(`${where}: a key must be text. If {{…}} is meant as text, quote it.`);
        if (value === null) throw new ConfigError(`${start(key)}: ${quote(key.source)} has no value. ${COMMA}`);
        return [key.source ?? "", read(value, start(key))];
      });
      return merged(members);
    };
    const root = read(document.contents, start(document.contents));
    return root.value === null ? [] : [root];
  });
}

/** An id such as `007`, `0x1F`, `+8135550100` or one with 20 digits stays as it is written. */
function scalarOf({ value, source = "", type }: Scalar, where: string): SourceNode {
  const isExact = typeof value !== "number" || (DECIMAL.test(source) && !inexactNumber(source));
  return new SourceNode(
    where,
    isExact ? (value as SourceNode["value"]) : source,
    type === "PLAIN" ? source : undefined,
  );
}

/** Refuses what YAML silently misreads: it drops the end of `Cancel order #42`, and reads a pasted list as text. */
function checkBare({ type, range }: Scalar, text: string, at: (offset?: number) => string): void {
  if (type !== "PLAIN" || !range) return;
  const space = FALSE_SPACE.exec(text.slice(range[0], range[1]));
  if (space) throw new ConfigError(`${at(range[0] + space.index)}: ${RETYPE}`);
  const [, lost] = /^[ \t]+(#[^\s#]\S*)/.exec(text.slice(range[1], range[2] + 80)) ?? [];
  const fix = "Put the value in quotes or, for a comment, a space after the #.";
  if (lost) throw new ConfigError(`${at(range[1])}: YAML reads ${lost} as a comment. ${fix}`);
}

/** Applies `<<: *anchor`, under a map's own keys. */
function merged(members: [string, SourceNode][]): Map<string, SourceNode> {
  const inherited = members
    .filter(([key]) => key === "<<")
    .flatMap(([, merge]) => (Array.isArray(merge.value) ? merge.value.toReversed() : [merge]))
    .flatMap((source) => {
      if (source.value instanceof Map) return [...source.value];
      throw source.mistake("<< takes a map, or a list of maps.");
    });
  return new Map([...inherited, ...members.filter(([key]) => key !== "<<")]);
}

function hintFor({ code, pos: [offset] }: YAMLError, text: string): string {
  const [line = ""] = text.slice(text.lastIndexOf("\n", offset) + 1).split("\n", 1);
  if (/^ *\t/.test(line)) return " Indent with spaces.";
  if (FALSE_SPACE.test(line)) return ` ${RETYPE}`;
  if (/^\{.*\}\n+\{/.test(text)) return " For a case on each line, name the file .jsonl.";
  if (code === "DUPLICATE_KEY") return " Remove one of them.";
  return ' Check the indentation, and quote a text that holds ": " or starts with a symbol.';
}
