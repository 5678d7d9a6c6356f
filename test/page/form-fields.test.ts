import { expect, test } from "vitest";
import { fieldsOf, resultOf } from "../../gateway/page/state/form-fields.ts";

const fields = fieldsOf({
  type: "object",
  properties: {
    name: { type: "string", title: "Name" },
    seats: { type: "integer" },
    agreed: { type: "boolean" },
    size: { type: "string", enum: ["s", "m"], enumNames: ["Small", "Medium"] },
    floor: { type: "string", oneOf: [{ const: "", title: "Any" }] },
    extras: { type: "array", maxItems: 1, items: { anyOf: [{ const: "tea", title: "Tea" }, { const: "cake" }] } },
    at: { type: "string", format: "date-time" },
  },
  required: ["name"],
});

const resultFor = (entered: Record<string, string[]>) =>
  resultOf(fields, (key) => entered[fields.find((field) => field.key === key)!.name] ?? []);

test("an MCP server's form gives each value its type, and leaves out what was left empty", () => {
  expect(fields.flatMap(({ options = [] }) => options.map(({ label }) => label)).join()).toBe(
    "Small,Medium,Any,Tea,cake",
  );
  expect(resultFor({ name: ["007"], seats: [""], size: [""] })).toEqual({ name: "007", agreed: false });
  expect(
    resultFor({ seats: ["0"], agreed: ["on"], size: ["1"], floor: ["0"], extras: ["0"], at: ["2030-05-01T09:30"] }),
  ).toEqual({
    seats: 0,
    agreed: true,
    size: "m",
    floor: "",
    extras: ["tea"],
    at: new Date(2030, 4, 1, 9, 30).toISOString(),
  });
  expect(() => resultFor({ extras: ["0", "1"] })).toThrow("extras: choose at most 1.");
  expect(() => resultFor({ seats: ["12345678901234567891"] })).toThrow("too large");
});
