// Turns what a model wrote into the body of an async function. Every line keeps its number.
import { type Node, type Program, parse } from "acorn";
import { WATCH } from "./globals.ts";

type Statement = Program["body"][number];
type Edit = [start: number, end: number, text: string];

const LOOP = /^(For|ForIn|ForOf|While|DoWhile)Statement$/;
const USED_FIELDS = ["callee", "object", "tag"];
const FENCE = /^(\s*)(`{3,}|~{3,})[\w-]*(\s[\s\S]*?)\2\s*$/;
/** `f<T>(x)` is also valid JavaScript, with another meaning. */
const TYPE_ARGUMENTS = /\w<[\w{[]/;

/** A mistake in the code, found before any of it has run. */
export class SourceError extends Error {
  readonly line: number | undefined;

  constructor(message: string, line: number | undefined) {
    super(message);
    this.line = line;
  }
}

/** The body returns the value of its last expression, or else the function that it only defines. */
export async function bodyOf(code: string): Promise<string> {
  const { text, statements } = await read(code.replace(FENCE, "$1$3"));
  const last = statements.findLast(({ type }) => type !== "EmptyStatement" && type !== "FunctionDeclaration");
  const main = uncalledMain(statements, text);
  const edits: Edit[] = [];
  for (const each of statements) {
    if (!main && each === last && each.type === "ExpressionStatement") edits.push([each.start, each.start, ";return "]);
    edits.push(...editsIn(each));
    if (each.type === "ImportDeclaration")
      throw new SourceError("A script cannot import. Its tools are in the global `tools`.", each.loc?.start.line);
    const declaration = "declaration" in each && each.declaration;
    if (!declaration) continue;
    const keywords = each.type === "ExportDefaultDeclaration" && !nameOf(each) ? "return " : "";
    const breaks = text.slice(each.start, declaration.start).replaceAll(/[^\n]/g, "");
    edits.push([each.start, declaration.start, breaks + keywords]);
  }
  edits.sort(([a], [b]) => a - b);
  const body = edits.reduceRight((all, [start, end, put]) => all.slice(0, start) + put + all.slice(end), text);
  return main ? `${body}\n;return ${main}` : body;
}

/**
 * Passes each call's result through `WATCH`, unless the code uses it at once. And since QuickJS notes its line only at
 * a call, each loop gets one that does nothing, so that a timeout names the right line.
 */
function editsIn(node: unknown, isUsed = false): Edit[] {
  if (typeof node !== "object" || node === null) return [];
  const { type = "", start, end, body, expression } = node as Node & { body: Node; expression?: Node };
  const usesAll = type === "AwaitExpression" || type === "ChainExpression";
  const inner = Object.entries(node).flatMap(([field, each]) => editsIn(each, usesAll || USED_FIELDS.includes(field)));
  if (LOOP.test(type)) return [[body.start, body.start, "{''.trim();"], ...inner, [body.end, body.end, "}"]];
  const isCall = (type === "ChainExpression" ? expression?.type : type) === "CallExpression";
  return isCall && !isUsed ? [[start, start, ` ${WATCH}(`], ...inner, [end, end, ")"]] : inner;
}

async function read(code: string): Promise<{ text: string; statements: Statement[] }> {
  const asWritten = TYPE_ARGUMENTS.test(code) ? undefined : tryParsing(code);
  if (Array.isArray(asWritten)) return { text: code, statements: asWritten };
  const text = await withoutTypes(code);
  const statements = tryParsing(text);
  if (Array.isArray(statements)) return { text, statements };
  // A function with no name is no statement.
  const wrapped = `(${text.replace(/;\s*$/, "")}\n)`;
  const expression = tryParsing(wrapped);
  if (Array.isArray(expression)) return { text: wrapped, statements: expression };
  throw statements;
}

function tryParsing(text: string): Statement[] | SourceError {
  try {
    return parse(text, {
      ecmaVersion: "latest",
      locations: true,
      allowReturnOutsideFunction: true,
      allowAwaitOutsideFunction: true,
      allowImportExportEverywhere: true,
    }).body;
  } catch (error) {
    return sourceErrorOf(error);
  }
}

async function withoutTypes(code: string): Promise<string> {
  const { transform } = await import("sucrase");
  try {
    return transform(code, { transforms: ["typescript"], disableESTransforms: true }).code;
  } catch (error) {
    if (Array.isArray(tryParsing(code)) || Array.isArray(tryParsing(`(${code.replace(/;\s*$/, "")}\n)`))) return code;
    throw sourceErrorOf(error);
  }
}

function sourceErrorOf(error: unknown): SourceError {
  const { message, loc } = error as Error & { loc?: { line: number } };
  return new SourceError(`SyntaxError: ${message.replace(/ \(\d+:\d+\)$/, "")}`, loc?.line);
}

/** The function to run, if the code only declares things, and nothing else names its last function. */
function uncalledMain(statements: readonly Statement[], text: string): string | undefined {
  if (!statements.every(({ type }) => type.endsWith("Declaration") || type === "EmptyStatement")) return undefined;
  const exported = statements.find(({ type }) => type === "ExportDefaultDeclaration");
  if (exported) return nameOf(exported);
  const last = statements.findLast(({ type }) => type !== "EmptyStatement");
  const name = last && nameOf(last);
  const rest = last && (text.slice(0, last.start) + text.slice(last.end)).replaceAll(/\/\/.*|\/\*[\s\S]*?\*\//g, "");
  return name && !rest?.split(/[^\w$]+/).includes(name) ? name : undefined;
}

/** The name of the function that a statement declares. */
function nameOf(statement: Statement): string | undefined {
  const declared = "declaration" in statement ? statement.declaration : statement;
  if (declared?.type === "FunctionDeclaration") return declared.id?.name;
  const { id, init } = (declared?.type === "VariableDeclaration" && declared.declarations.at(-1)) || {};
  return id?.type === "Identifier" && init?.type.endsWith("FunctionExpression") ? id.name : undefined;
}
