import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { type Json, jsonBytes } from "../../core/base/json.ts";
import { attachment } from "../../core/define/attachment.ts";
import { cutJson } from "../../tools/results/cut.ts";
import { toJson } from "../../tools/results/to-json.ts";

const fail = (): never => {
  throw new Error("no");
};
const nest = (depth: number, wrap: (inner: any) => any): any => Array.from({ length: depth }).reduce(wrap, 1);
const hasLoneSurrogate = (json: Json) => /(?<!\\)(\\\\)*\\ud[89a-f]/.test(JSON.stringify(json));

describe("toJson", () => {
  const shared = { a: 1 };
  const cycle: any = {};
  cycle.self = cycle;
  const revoked = Proxy.revocable({}, {});
  revoked.revoke();

  test.each<[string, unknown, unknown]>([
    ["nothing", undefined, null],
    ["empty text", "", ""],
    ["gaps", { a: undefined, b: [undefined] }, { b: [null] }],
    ["numbers that JSON lacks", [2n ** 64n, Number.NaN, -Infinity], ["18446744073709551616", "NaN", "-Infinity"]],
    ["a cycle", cycle, { self: "[circular]" }],
    ["a repeat", [shared, shared], [shared, shared]],
    ["collections", [new Map([["a", 1]]), new Map([[1, 2]]), new Set([1])], [{ a: 1 }, [[1, 2]], [1]]],
    ["dates", [new Date(0), new Date(Number.NaN)], ["1970-01-01T00:00:00.000Z", "Invalid Date"]],
    [
      "an error",
      Object.assign(new TypeError("bad"), { code: 7, token: "t" }),
      { name: "TypeError", message: "bad", code: 7 },
    ],
    ["typed arrays", [Buffer.alloc(2048), new Float32Array([0.5])], ["[binary data, 2 KB]", [0.5]]],
    ["code", [fail, Symbol("s"), Promise.resolve(), /a/g], ["[function]", "Symbol(s)", "[Promise]", "/a/g"]],
    ["toJSON", new URL("http://localhost/a"), "http://localhost/a"],
    ["a throwing toJSON", [{ toJSON: fail }, 1], ["[unreadable: no]", 1]],
    [
      "a throwing getter",
      Object.defineProperty({ a: 1 }, "b", { get: fail, enumerable: true }),
      { a: 1, b: "[unreadable: no]" },
    ],
    ["lone surrogates", { "\ud800": "a\udc00" }, { "\ufffd": "a\ufffd" }],
  ])("%s", (_name, value, json) => expect(toJson(value)).toEqual({ json, attachments: [] }));

  test("a revoked proxy is unreadable, and __proto__ is an ordinary key", () => {
    expect(toJson(revoked.proxy).json).toContain("unreadable");
    expect(JSON.stringify(toJson(JSON.parse('{"__proto__":{"a":1}}')).json)).toBe('{"__proto__":{"a":1}}');
  });

  test("attachments at any depth leave a marker", () => {
    const file = attachment({ data: new Uint8Array(3), mediaType: "image/png", name: "a.png" });
    expect(toJson({ deep: [new Set([file])], again: file })).toEqual({
      json: { deep: [["[attachment 1: a.png]"]], again: "[attachment 1: a.png]" },
      attachments: [file],
    });
  });

  test("values without end are stopped, and say so", () => {
    const text = (value: unknown) => JSON.stringify(toJson(value).json);
    const endless = (): object => ({ toJSON: endless });
    expect(text(nest(100_000, (inner) => [inner]))).toContain("nested too deeply");
    expect(text(endless())).toContain("nested too deeply");
    expect(text(nest(60, (inner) => [inner, inner])).includes("[repeated]")).toBe(true);
    expect(text(Array(10_000).fill("x".repeat(1_000_000))).slice(-30)).toContain("items left out");
  });

  test("10 MB is kept whole", () => {
    const rows = Array.from({ length: 200_000 }, (_, id) => ({ id, name: "n".repeat(30) }));
    expect(JSON.stringify(toJson(rows).json) === JSON.stringify(rows)).toBe(true);
  });

  test("anything becomes JSON that survives a round trip", () => {
    const anything = fc.anything({
      withBigInt: true,
      withBoxedValues: true,
      withDate: true,
      withMap: true,
      withSet: true,
      withNullPrototype: true,
      withTypedArray: true,
      stringUnit: fc.constantFrom("a", "\ud800", "\udc00", "😀", "\\"),
    });
    fc.assert(
      fc.property(anything, (value) => {
        const { json } = toJson(value);
        expect(JSON.parse(JSON.stringify(json))).toEqual(json);
        expect(toJson(json).json).toEqual(json);
        expect(hasLoneSurrogate(json)).toBe(false);
      }),
      { seed: 1, numRuns: 1000 },
    );
  });
});

describe("cutJson", () => {
  const cut = (json: Json, bytes: number): any => cutJson(json, bytes).json;
  const rows = Array.from({ length: 5000 }, (_, id) => ({ id, name: "n".repeat(80) }));

  test("a list keeps as many whole leading items as fit", () => {
    const kept = cut(rows, 4096);
    const count = kept.length - 1;
    expect(kept).toEqual([...rows.slice(0, count), `[${5000 - count} items left out]`]);
    expect(jsonBytes([...kept, rows[count]])).toBeGreaterThan(4096);
  });

  test("small fields stay beside huge ones, in order", () => {
    const kept = cut({ log: "x".repeat(1e7), ok: true, data: { rows, next: "page-2" }, total: 5000 }, 2048);
    expect(Object.keys(kept)).toEqual(["log", "ok", "data", "total"]);
    expect(kept).toMatchObject({ ok: true, data: { next: "page-2" }, total: 5000 });
    expect(kept.data.rows[0]).toEqual(rows[0]);
    expect(jsonBytes(kept)).toBeGreaterThan(1800);
  });

  test("too many keys are counted, under a key that is free", () => {
    const kept = cut({ "…": 1, ...Object.fromEntries(rows.map((row) => [`k${row.id}`, row])) }, 1024);
    expect(kept).toMatchObject({ "…": 1, k0: rows[0], "…2": `[${5002 - Object.keys(kept).length} keys left out]` });
  });

  test.each(["😀", "👩‍👩‍👧‍👦", "🇯🇵", "e\u0301", "\u0001"])("text is cut between two %j", (unit) => {
    for (let bytes = 600; bytes < 630; bytes++) {
      const [, head, count] = /^(.*)…\[(\d+) characters left out\]$/s.exec(cut(unit.repeat(1000), bytes))!;
      const whole = Math.floor(head!.length / unit.length);
      expect(head).toBe(unit.repeat(whole));
      expect(Number(count)).toBe((1000 - whole) * [...unit].length);
    }
  });

  test("any depth is cut", () => {
    for (const bytes of [256, 1e6])
      expect(
        jsonBytes(
          cut(
            nest(100_000, (a) => ({ a })),
            bytes,
          ),
        ),
      ).toBeLessThanOrEqual(bytes);
  });

  test("the result always fits, and only what does not fit is cut", () => {
    const text = fc.tuple(fc.string({ unit: "binary", maxLength: 6 }), fc.nat(60)).map(([unit, n]) => unit.repeat(n));
    const { value } = fc.letrec((tie) => ({
      value: fc.oneof(
        { maxDepth: 3 },
        fc.oneof(text, fc.jsonValue({ maxDepth: 0 })),
        fc.array(tie("value")),
        fc.dictionary(fc.oneof(fc.string(), fc.string(), text), tie("value")),
      ),
    }));
    fc.assert(
      fc.property(value as fc.Arbitrary<Json>, fc.integer({ min: 256, max: 3000 }), (json, bytes) => {
        const before = JSON.stringify(json);
        const result = cutJson(json, bytes);
        expect(jsonBytes(result.json)).toBeLessThanOrEqual(bytes);
        expect(result.cut).toBe(jsonBytes(json) > bytes);
        if (result.cut) expect(JSON.stringify(result.json)).toContain("left out]");
        else expect(result.json).toBe(json);
        expect(hasLoneSurrogate(result.json)).toBe(false);
        expect(JSON.stringify(json)).toBe(before);
      }),
      { seed: 1, numRuns: 1000 },
    );
  });
});
