import { Ajv, type ErrorObject, type Options, type ValidateFunction } from "ajv";
import { Ajv2019 } from "ajv/dist/2019.js";
import { Ajv2020 } from "ajv/dist/2020.js";
import formats from "ajv-formats";
import { ConfigError } from "../../core/base/errors.ts";
import { isJsonObject, type JsonObject } from "../../core/base/json.ts";
import { causeOf } from "../../core/base/text.ts";
import { toRegExp } from "../../core/repair/branch.ts";
import { Guide, pointerKeys } from "../../core/repair/guide.ts";
import { MOST_ISSUES, mismatch } from "../../core/repair/report.ts";
import type { Compiled } from "./compile.ts";

type Draft = typeof Ajv | typeof Ajv2019 | typeof Ajv2020;

const OPTIONS: Options = {
  strict: false,
  strictNumbers: true,
  logger: false,
  allErrors: true,
  ownProperties: true,
  // Without it 19.99 is no multiple of 0.01.
  multipleOfPrecision: 6,
  code: { regExp: Object.assign((pattern: string) => toRegExp(pattern), { code: "toRegExp" }) },
};

/** A short schema with none of these compiles if its draft's meta-schema takes it. */
const MAY_NOT_COMPILE = /"(\$(?!schema")\w+|pattern\w*|nullable|format[A-Z]\w+)":|"enum":\[\]/;
const SHORT_LENGTH = 4096;

/** One Ajv for each draft checks the schemas themselves. It is shared because compiling a meta-schema is slow. */
const inspectors = new Map<Draft, Ajv>();

export function compilePlain(text: string): Compiled {
  const { $schema, $async: _async, ...root } = JSON.parse(text, dropLoneNullable) as JsonObject;
  const drafts = draftsFor($schema);
  // Compiling takes milliseconds, and most of thousands of tools are never called.
  const isSimple = text.length <= SHORT_LENGTH && !MAY_NOT_COMPILE.test(text);
  const canWait = isSimple && drafts.some((Draft) => inspectorOf(Draft).validateSchema(root));
  let test = canWait ? undefined : build(root, drafts);
  return {
    guide: new Guide(root, "all"),
    async check(value) {
      test ??= build(root, drafts);
      if (test(value)) return { ok: true, value };
      const errors = test.errors ?? [];
      test.errors = null;
      return { ok: false, problems: describe(errors, value) };
    },
  };
}

/** A schema that names no draft is 2020-12, unless only an older one can read it. */
function draftsFor(dialect: unknown): Draft[] {
  if (/draft-0\d/.test(String(dialect))) return [Ajv];
  if (String(dialect).includes("2019-09")) return [Ajv2019];
  return String(dialect).includes("2020-12") ? [Ajv2020] : [Ajv2020, Ajv2019, Ajv];
}

function inspectorOf(Draft: Draft): Ajv {
  const inspector = inspectors.get(Draft) ?? new Draft(OPTIONS);
  inspectors.set(Draft, inspector);
  return inspector;
}

function build(root: JsonObject, drafts: Draft[]): ValidateFunction {
  const failures: unknown[] = [];
  for (const Draft of drafts) {
    try {
      const inspector = inspectorOf(Draft);
      if (!inspector.validateSchema(root)) throw new Error(inspector.errorsText(inspector.errors, { dataVar: "#" }));
      // An instance holds on to all that it compiles, and refuses an $id twice, so each schema has its own.
      const ajv = new Draft({ ...OPTIONS, validateSchema: false });
      return formats.default(ajv).removeKeyword("id").compile(root);
    } catch (error) {
      failures.push(error);
    }
  }
  throw new ConfigError(
    `The JSON Schema does not compile: ${causeOf(failures[0], 300)}. ` +
      "It must be valid in draft 07, 2019-09 or 2020-12, and hold all that it refers to.",
    { cause: failures[0] },
  );
}

/** OpenAPI's `nullable` means nothing without `type`, and Ajv throws on it. */
function dropLoneNullable(this: unknown, key: string, value: unknown): unknown {
  return key === "nullable" && typeof value === "boolean" && isJsonObject(this) && !this.type ? undefined : value;
}

function describe(errors: ErrorObject[], root: unknown): string[] {
  const byPlace = new Map<string, { path: string[]; wants: Set<string>; union: boolean }>();
  for (const error of errors.slice(0, MOST_ISSUES)) {
    const key: unknown =
      error.params.missingProperty ?? error.params.additionalProperty ?? error.params.unevaluatedProperty;
    const path = [...pointerKeys(error.instancePath), ...(typeof key === "string" ? [key] : [])];
    const place = byPlace.get(JSON.stringify(path)) ?? { path, wants: new Set<string>(), union: false };
    byPlace.set(JSON.stringify(path), place);
    place.union ||= error.keyword === "anyOf" || error.keyword === "oneOf";
    if (!(error.keyword === "anyOf" && place.wants.size > 0)) place.wants.add(wanted(error));
  }
  return [...byPlace.values()].map(({ path, wants, union }) =>
    mismatch(root, path, [...wants].join(union ? ", or " : "; ")),
  );
}

function wanted({ keyword, params, message }: ErrorObject): string {
  if (keyword === "required") return "required";
  if (keyword === "type") return `expected ${[params.type].flat().join(" or ")}`;
  if (keyword === "const") return `expected ${JSON.stringify(params.allowedValue)}`;
  if (keyword === "enum") return `expected one of ${JSON.stringify(params.allowedValues).slice(1, -1)}`;
  if (keyword === "additionalProperties" || keyword === "unevaluatedProperties") return "unknown key";
  return message ?? `fails ${keyword}`;
}
