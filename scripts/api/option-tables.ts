import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import type { ts as TypeScript } from "ts-json-schema-generator";

// The project's own TypeScript has no parser to import. jiti would take seconds to scan this one, so Node.js loads it.
const { ts } = createRequire(import.meta.url)("ts-json-schema-generator") as { ts: typeof TypeScript };

export interface OptionTable {
  rows: string[][];
  /** The options that have no doc comment, as `Type.option`. */
  undocumented: string[];
  /** The types that these extend. Their options are not in `rows`. */
  bases: string[];
}

/** A doc comment may end with a sentence that gives the default, as in "Default 30." or "Default: the agent's." */
const DEFAULT = /^(.*?) ?\bDefault:? (.+)\.$/;

/** A doc comment may name the reference page that says more. */
const SEE = /@see docs\/reference\/(\S+)/;

/** The options that the named interfaces or classes declare in this file, in the order of their declarations. */
export function optionTable(file: string, names: string[]): OptionTable {
  const { statements } = ts.createSourceFile(file, readFileSync(file, "utf8"), ts.ScriptTarget.Latest, true);
  const declared = statements.filter((each) => ts.isInterfaceDeclaration(each) || ts.isClassDeclaration(each));
  const table: OptionTable = { rows: [["Option", "Default", "Meaning"]], undocumented: [], bases: [] };
  for (const name of names) {
    const type = declared.find((each) => each.name?.text === name);
    if (!type) throw new Error(`A reference page asks for the options of ${name}, which ${file} does not declare.`);
    const bases = type.heritageClauses?.flatMap((clause) => [...clause.types]) ?? [];
    table.bases.push(...bases.map(({ expression }) => expression.getText()));
    for (const member of type.members as readonly TypeScript.Node[] as TypeScript.PropertySignature[]) {
      if (member.type?.kind === ts.SyntaxKind.NeverKeyword) continue;
      const option = member.name.getText();
      const comment = commentOf(member);
      const [, meaning = comment, fallback = member.questionToken ? "none" : "required"] = DEFAULT.exec(comment) ?? [];
      if (!meaning) table.undocumented.push(`${name}.${option}`);
      const page = SEE.exec(member.getFullText().slice(0, member.getLeadingTriviaWidth()))?.[1];
      table.rows.push([`\`${option}\``, fallback, page ? `${meaning} [More](${page})` : meaning]);
    }
  }
  return table;
}

function commentOf(member: TypeScript.Node): string {
  const comment = ts.getJSDocCommentsAndTags(member).at(-1)?.comment;
  return (ts.getTextOfJSDocComment(comment) ?? "").replace(/\s+/g, " ").trim();
}
