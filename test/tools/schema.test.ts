import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { ConfigError } from "../../core/base/errors.ts";
import type { Json } from "../../core/base/json.ts";
import type { Schema } from "../../core/define/tool.ts";
import { compile } from "../../tools/schema/compile.ts";
import { checkSchema, jsonSchemaOf, parseArguments, validate } from "../../tools/schema/index.ts";

async function accepted(schema: Schema, raw: Json) {
  const parsed = await parseArguments(schema, raw, "lenient");
  if (!parsed.ok) throw new Error(parsed.problem);
  for (const mode of ["lenient", "strict"] as const) {
    expect(await parseArguments(schema, parsed.json, mode)).toEqual({ ...parsed, mends: [], note: undefined });
  }
  expect((await parseArguments(schema, raw, "strict")).ok).toBe(parsed.mends.length === 0);
  return parsed as typeof parsed & { value: any };
}

async function problem(schema: Schema, raw: Json, mode: "lenient" | "strict" = "lenient") {
  const parsed = await parseArguments(schema, raw, mode);
  if (parsed.ok) throw new Error(`Accepted as ${JSON.stringify(parsed.json)}`);
  return parsed.problem;
}

const Tree = z.object({
  nodeId: z.int(),
  get children() {
    return z.array(Tree).optional();
  },
});
const Order = z.object({
  orderId: z.int(),
  gift: z.boolean().optional(),
  speed: z.enum(["slow", "Fast"]).default("slow"),
  address: z.object({ zip_code: z.string() }).nullable().optional(),
  pay: z
    .discriminatedUnion("payKind", [
      z.object({ payKind: z.literal("card"), lastFour: z.string() }),
      z.object({ payKind: z.literal("cash"), amount: z.number() }),
    ])
    .optional(),
  pair: z.tuple([z.number(), z.boolean()]).optional(),
  counts: z.record(z.string(), z.number()).optional(),
  tree: Tree.optional(),
});

describe.each([
  ["zod", (schema: z.ZodType): Schema => schema],
  ["JSON Schema", jsonSchemaOf],
])("arguments under %s", (_name, as) => {
  const order = as(Order);
  const one = (field: z.ZodType) => as(z.object({ v: field }));

  test.each<[Json, object]>([
    [{ order_id: 1 }, {}],
    [{ orderId: "1" }, {}],
    [{ orderId: 1, gift: null, extra: 2 }, {}],
    ['{"order_id": "1"}', {}],
    [
      { orderId: 1, gift: "false", speed: "FAST" },
      { gift: false, speed: "Fast" },
    ],
    [{ orderId: 1, address: '{"zipCode":"007"}' }, { address: { zip_code: "007" } }],
    [{ orderId: 1, pay: { pay_kind: "CASH", amount: "19.90" } }, { pay: { payKind: "cash", amount: 19.9 } }],
    [{ orderId: 1, pair: '["-2", "true"]' }, { pair: [-2, true] }],
    [{ orderId: 1, counts: { any_key: "3" } }, { counts: { any_key: 3 } }],
    [
      { orderId: 1, tree: { nodeId: 1, children: [{ node_id: "2" }] } },
      { tree: { nodeId: 1, children: [{ nodeId: 2 }] } },
    ],
  ])("lenient mends and strict refuses %j", async (raw, rest) => {
    const { json, mends } = await accepted(order, raw);
    expect(json).toEqual({ orderId: 1, ...rest });
    expect(mends).not.toEqual([]);
  });

  test.each(["", " 5", "0x10", "1,5", "007", "+5", "1e3", "9007199254740993", "0.10000000000000000001", "NaN"])(
    "%j is not taken for a number",
    async (v) => expect(await problem(one(z.number()), { v })).toBe(`v: expected number, got ${JSON.stringify(v)}.`),
  );

  test("JSON text that would lose digits is refused", async () => {
    expect(await problem(one(z.array(z.number())), { v: "[12345678901234567890]" })).toContain("expected array");
  });

  test.each<[z.ZodType, Json]>([
    [z.union([z.number(), z.string()]), "5"],
    [z.string(), '{"a":1}'],
    [z.string().nullish(), null],
    [z.enum(["a", "A"]), "A"],
    [z.looseObject({ userId: z.int().optional() }), { user_id: "1" }],
    [z.unknown(), { a: [null, "true"] }],
    [z.union([z.object({ a: z.int() }), z.object({ a: z.int(), b: z.int() })]), { a: 1, b: 2 }],
    [z.intersection(z.object({ a: z.int() }), z.object({ b: z.int() })), { a: 1, b: 2 }],
  ])("a valid value is left alone (%#)", async (field, v) => {
    expect(await accepted(one(field), { v })).toMatchObject({ json: { v }, mends: [] });
  });

  test.each<[z.ZodType, Json, string]>([
    [z.object({ userId: z.int() }), { userId: 1, user_id: 2 }, 'both mean "userId"'],
    [z.object({ userId: z.int().optional(), user_id: z.int().optional() }), { UserID: 1 }, "could mean"],
    [z.enum(["mb", "MB"]), "Mb", "more than one way"],
    [z.union([z.boolean(), z.literal("TRUE")]), "true", "more than one way"],
    [z.union([z.object({ aB: z.int() }), z.object({ a_b: z.int() })]), { AB: 1 }, "more than one way"],
  ])("two readings are refused (%#)", async (field, v, text) => {
    expect(await problem(one(field), { v })).toContain(text);
  });

  test("defaults reach the tool and stay out of the record", async () => {
    const { json, value } = await accepted(order, { orderId: 1, counts: { a: 1 } });
    expect(value).toEqual({ orderId: 1, speed: "slow", counts: { a: 1 } });
    value.counts.a = 2;
    expect(json).toEqual({ orderId: 1, counts: { a: 1 } });
    const nested = one(z.object({ n: z.int().default(3) }).nullable());
    expect((await accepted(nested, { v: {} })).value).toEqual({ v: { n: 3 } });
  });

  test("prototype keys are inert", async () => {
    const raw = JSON.parse('{"__proto__":{"admin":true},"v":{"__proto__":{"admin":true},"constructor":1}}');
    const { json, value } = await accepted(one(z.unknown()), raw);
    expect(JSON.stringify(json)).toBe('{"v":{"constructor":1}}');
    expect(Object.assign({}, value.v).admin).toBeUndefined();
    expect((await accepted(as(z.object({ constructor: z.string().optional() })), {})).json).toEqual({});
  });

  test("a problem gives the path, what was expected and what came", async () => {
    const text = await problem(order, { orderId: 1, tree: { nodeId: 1, children: [{ nodeId: "x" }] } });
    expect(text).toMatch(/^tree\.children\[0\]\.nodeId: expected (number|integer), got "x"\.$/);
    expect(await problem(order, {})).toMatch(/^orderId: .*got nothing/);
    expect(await problem(order, [1])).toContain("expected an object, got an array of 1");
    expect(await problem(order, '{"orderId":')).toContain("expected an object");
    expect(await problem(order, { orderId: 1, x: 1 }, "strict")).toContain("x: unknown key. The keys are: orderId,");
    expect(await problem(one(z.union([z.int(), z.array(z.int())])), { v: "x" })).toMatch(/or expected array, got "x"/);
  });

  test("no arguments count as an empty object", async () => {
    for (const raw of [null, ""]) expect((await accepted(one(z.int().optional()), raw)).json).toEqual({});
  });

  test("huge and deep arguments get short answers", async () => {
    const list = one(z.array(z.int()));
    expect((await accepted(list, { v: Array(20_000).fill("1") })).mends).toHaveLength(11);
    expect((await problem(list, { v: Array(5000).fill("x".repeat(999)) })).length).toBeLessThan(1000);
    expect(await problem(list, { v: "[".repeat(50_000) + "]".repeat(50_000) })).toContain("64 levels");
  });

  test("whatever is accepted parses again to itself", async () => {
    const keys = [
      "order_id",
      "gift",
      "speed",
      "address",
      "zipCode",
      "pay",
      "pay_kind",
      "amount",
      "counts",
      "__proto__",
    ];
    const { value, object } = fc.letrec<{ value: unknown; object: object }>((tie) => ({
      value: fc.oneof(
        { maxDepth: 3 },
        fc.constantFrom(null, 1, -0, "1", "true", "CASH", "fast", "", [1, "true"]),
        tie("object"),
        tie("object").map((each) => JSON.stringify(each)),
      ),
      object: fc.dictionary(fc.constantFrom(...keys), tie("value"), { maxKeys: 3 }),
    }));
    let passed = 0;
    await fc.assert(
      fc.asyncProperty(
        fc.oneof(
          object.map((rest) => ({ orderId: 1, ...rest })),
          value,
          fc.jsonValue(),
        ),
        async (raw) => {
          const before = JSON.stringify(raw);
          if ((await parseArguments(order, raw as Json, "lenient")).ok) {
            expect(Order.safeParse((await accepted(order, raw as Json)).json).success).toBe(true);
            passed++;
          }
          expect(JSON.stringify(raw)).toBe(before);
        },
      ),
      { seed: 1, numRuns: 1500 },
    );
    expect(passed).toBeGreaterThan(100);
  });
});

describe("zod schemas", () => {
  test("async refinements and transforms run, and a throw is a problem", async () => {
    const schema = z.object({
      v: z
        .string()
        .refine(async (v) => v !== "no", "is taken")
        .transform((v) => JSON.parse(v)),
    });
    expect(await accepted(schema, { v: "[1]" })).toMatchObject({ json: { v: "[1]" }, value: { v: [1] } });
    expect(await problem(schema, { v: "no" })).toBe('v: is taken, got "no".');
    expect(await problem(schema, { v: "{" })).toContain("could not be checked");
  });

  test("what the schema converts itself is left to it", async () => {
    const length = z.preprocess((v) => String(v).length, z.number());
    const schema = z.object({ a: length.optional(), b: z.coerce.number(), c: z.number() });
    expect(await accepted(schema, { a: "55", b: "5", c: 1 })).toMatchObject({ value: { a: 2, b: 5 }, mends: [] });
  });

  test("coercion does not turn null into 0, nor the text false into true", async () => {
    const schema = z.object({ n: z.coerce.number().optional(), b: z.coerce.boolean() });
    expect((await accepted(schema, { n: null, b: "false" })).value).toEqual({ b: false });
  });

  test("keys that the tool would never see are not recorded", async () => {
    expect((await accepted(z.object({}), { x: 1 })).json).toEqual({});
  });

  test("a value that a catch lets through parses again to itself", async () => {
    const member = z.union([z.object({ a: z.int(), k: z.int() }), z.object({ b: z.int(), k: z.int() })]);
    const schema = z.object({ v: member.catch({ a: 0, k: 0 }) });
    for (const v of ['{"a":"1"}', { a: "x", junk: 1 }, "x"]) expect((await accepted(schema, { v })).value.v.k).toBe(0);
  });

  test("the model sees the input side, with an object at the root", () => {
    const shown = jsonSchemaOf(z.object({ n: z.number().default(1) }).meta({ id: "Named" }));
    expect(shown).toMatchObject({ type: "object", properties: { n: { default: 1 } } });
    for (const key of ["$schema", "$ref", "required"]) expect(shown).not.toHaveProperty(key);
  });

  test("what cannot be shown is a ConfigError", () => {
    expect(() => jsonSchemaOf(z.object({ at: z.date() }))).toThrow(/Date cannot be represented/);
    expect(() => jsonSchemaOf({ city: z.string() })).toThrow(ConfigError);
  });
});

describe("plain schemas", () => {
  const of = (v: object, rest = {}) => ({ type: "object", properties: { v }, ...rest });

  test.each([
    of({ items: [{ type: "integer" }] }, { $schema: "http://json-schema.org/draft-07/schema#" }),
    of({ items: [{ type: "integer" }] }, { $schema: "https://json-schema.org/draft/2019-09/schema" }),
    of({ prefixItems: [{ type: "integer" }] }, { $schema: "https://json-schema.org/draft/2020-12/schema" }),
    of({ items: [{ $ref: "#/definitions/a~1b" }] }, { definitions: { "a/b": { type: "integer" } } }),
  ])("each draft's tuples are understood (%#)", async (schema) => {
    expect((await accepted(schema, { v: ["1", "1"] })).json).toEqual({ v: [1, "1"] });
    expect(await problem(schema, { v: ["x"] })).toContain("v[0]: expected integer");
  });

  test("what other tools write is tolerated, and known formats are checked", async () => {
    const odd = of({ id: "v", "x-ui": 1, format: "colour", nullable: true, pattern: "^a\\_b$" });
    expect((await accepted(odd, { v: "a_b" })).mends).toEqual([]);
    expect((await accepted(of({ type: "string", default: null }), {})).value).toEqual({});
    expect((await accepted(of({ multipleOf: 0.01 }), { v: 19.99 })).mends).toEqual([]);
    expect(await problem(of({ format: "date" }), { v: "soon" })).toContain('format "date"');
  });

  test.each([
    { type: "object" },
    of({}, { additionalProperties: true }),
    of({}, { patternProperties: { "^x": {} } }),
    of({}, JSON.parse('{ "if": {}, "then": { "properties": { "x_y": {} } } }')),
    of({}, { anyOf: [{ required: ["v"] }, { required: ["x_y"] }] }),
    { anyOf: [of({}), { properties: { x_y: {} } }] },
  ])("keys that the schema takes are kept (%#)", async (schema) => {
    expect(await accepted(schema, { v: 1, x_y: 2 })).toMatchObject({ json: { v: 1, x_y: 2 }, mends: [] });
  });

  test.each([of({ type: "text" }), of({ $ref: "#/nowhere" }), of({ pattern: "(" })])(
    "a broken schema is a ConfigError (%#)",
    (schema) => expect(checkSchema(schema)).rejects.toThrow(ConfigError),
  );

  test("equal schemas compile once, and different ones may share an $id", async () => {
    const make = (type: string) => of({ type }, { $id: "urn:example:same" });
    expect(await compile(make("string"))).toBe(await compile(make("string")));
    expect((await validate(make("number"), { v: 1 })).ok).toBe(true);
  });

  test("unions that nest exponentially are refused", async () => {
    const member = (name: string) => ({ properties: { next: { $ref: "#" } }, required: [name] });
    let raw: Json = {};
    for (let i = 0; i < 40; i++) raw = { next: raw };
    expect(await problem({ anyOf: [member("a"), member("b")] }, raw)).toContain("intricate");
  });
});

test("validate mends nothing", async () => {
  for (const schema of [z.object({ n: z.number() }), jsonSchemaOf(z.object({ n: z.number() }))]) {
    expect(await validate(schema, { n: 1 })).toEqual({ ok: true, value: { n: 1 } });
    expect(await validate(schema, { n: "1" })).toEqual({ ok: false, problem: 'n: expected number, got "1".' });
  }
  expect((await validate(z.date(), new Date())).ok).toBe(true);
});
