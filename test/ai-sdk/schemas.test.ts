import { randomUUID } from "node:crypto";
import { toStandardJsonSchema } from "@valibot/to-json-schema";
import { jsonSchema, tool, zodSchema } from "ai";
import { type } from "arktype";
import * as v from "valibot";
import { expect, test } from "vitest";
import { z } from "zod";
import { z as z3 } from "zod/v3";
import { aiSdkTool } from "../../ai-sdk/index.ts";
import type { Schema } from "../../core/define/tool.ts";
import { parseArguments, validate } from "../../tools/schema/index.ts";
import { shownSchemaOf } from "../../tools/spec.ts";

const upper = (text: string): string => text.toUpperCase();
const isEven = (n: number): boolean => n % 2 === 0;
const through = (inputSchema: unknown): Schema => aiSdkTool({ inputSchema }, { effect: "read" }).input;
const fields = { city: v.pipe(v.string(), v.transform(upper)), days: v.optional(v.number(), 3) };
const valibot = v.object({ ...fields, rooms: v.array(v.object({ beds: v.pipe(v.number(), v.check(isEven)) })) });
const beds = v.pipeAsync(
  v.number(),
  v.checkAsync(async (n) => isEven(n)),
);
const trip = (zod: typeof z) =>
  zod.object({
    city: zod.string().transform(upper),
    days: zod.number().default(3),
    rooms: zod.array(zod.object({ beds: zod.number().refine(isEven) })),
  });

test.each<[string, Schema]>([
  ["valibot", valibot],
  ["valibot with its own JSON Schema", toStandardJsonSchema(valibot)],
  ["async valibot", v.objectAsync({ ...fields, rooms: v.arrayAsync(v.objectAsync({ beds })) })],
  [
    "ArkType",
    type({
      city: type("string").pipe(upper),
      days: "number = 3",
      rooms: type({ beds: type("number").narrow(isEven) }).array(),
    }),
  ],
  ["the AI SDK's lazy schema", through(() => zodSchema(trip(z)))],
  ["zod 3 in an AI SDK tool", through(trip(z3 as never))],
])("%s is shown, repairs, transforms and names the place of a mistake", async (_, schema) => {
  expect(await shownSchemaOf(schema, "input")).toMatchObject({ properties: { city: { type: "string" } } });
  expect(await parseArguments(schema, { city: "Oslo", rooms: [{ beds: "2" }] }, "lenient")).toMatchObject({
    json: { city: "Oslo", rooms: [{ beds: 2 }] },
    value: { city: "OSLO", days: 3, rooms: [{ beds: 2 }] },
  });
  expect(await parseArguments(schema, { city: "Oslo", rooms: [{ beds: 3 }] }, "lenient")).toEqual({
    ok: false,
    problem: expect.stringMatching(/^rooms\[0\]\.beds: /),
  });
});

test.each<[string, Schema]>([
  ["zod", z.object({ default: z.string().default(() => randomUUID()), days: z.number().default(3) })],
  [
    "zod, from the clock,",
    z.object({ default: z.string().default(() => new Date().toISOString()), days: z.number().default(3) }),
  ],
  ["valibot", v.object({ default: v.optional(v.string(), () => randomUUID()), days: v.optional(v.number(), 3) })],
  ["ArkType", type({ default: ["string", "=", () => randomUUID()], days: "number = 3" })],
])("a changing default of %s applies and is not shown, so every worker has the same schema", async (_, schema) => {
  const { properties } = await shownSchemaOf(schema, "input");
  expect(properties).toEqual({ default: { type: "string" }, days: { type: "number", default: 3 } });
  expect(await parseArguments(schema, {}, "strict")).toMatchObject({ value: { default: expect.any(String) } });
});

test("valibot's loose object keeps the keys that it does not name", async () => {
  const input = { tags: { city: "Oslo", mood: "fine" } };
  const schema = v.object({ tags: v.looseObject({ city: v.string() }) });
  expect(await parseArguments(schema, input, "strict")).toMatchObject({ value: input });
});

test("jsonSchema() is enforced though it has no validate, also as a promise", async () => {
  const plain = { type: "object" as const, required: ["city"] };
  for (const inputSchema of [jsonSchema(plain), jsonSchema(Promise.resolve(plain))]) {
    const { input } = aiSdkTool(tool({ inputSchema }), { effect: "read" });
    expect(await shownSchemaOf(input, "input")).toEqual(plain);
    expect([(await validate(input, {})).ok, (await validate(input, { city: 1 })).ok]).toEqual([false, true]);
  }
});

test("a schema that gives no JSON Schema can check a result, and cannot be shown", async () => {
  const own = { "~standard": { version: 1, vendor: "acme", validate: () => ({ value: 1 }) } } as const;
  expect(await validate(own, "one")).toEqual({ ok: true, value: 1 });
  await expect(shownSchemaOf(own, "input")).rejects.toThrow("This acme schema gives no JSON Schema");
  for (const schema of [v.object({ at: v.date() }), type({ at: "Date" }), type({ n: "bigint" }), type({ m: "Map" })])
    await expect(shownSchemaOf(schema, "input")).rejects.toThrow("cannot be shown to a model");
  expect(await shownSchemaOf(type({ a: "string | undefined", b: "unknown[]" }), "input")).toHaveProperty(
    "properties.a",
  );
  await expect(shownSchemaOf(jsonSchema({}) as never, "input")).rejects.toThrow("Only aiSdkTool");
});
