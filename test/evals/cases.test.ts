import { defineConfig } from "outlast";
import { runEval } from "outlast/testing";
import { expect } from "vitest";
import { readCases } from "../../evals/cases/read.ts";
import { hashOfCase } from "../../evals/report/baseline.ts";
import { judge } from "../../evals/trials/judge.ts";
import { test } from "../support/harness.ts";
import { fileIn, scripted, shopTools } from "./support.ts";

const YAML = `# Orders
cases:
  - name: café
    message: |
      Refund
      A1.
    expect:
      calls: [{ tool: refund, input: { order: A1 } }]
`;
const LINE = JSON.stringify({
  name: "café",
  messages: ["Refund\nA1.\n"],
  expect: { calls: [{ tool: "refund", input: { order: "A1" } }] },
});

test("a file reads the same however it was saved", async ({ folder }) => {
  const hashes = async (name: string, content: string | Buffer) =>
    (await readCases([fileIn(folder, name, content)])).map((each) => [each.name, hashOfCase(each)]);
  const expected = await hashes("plain.yaml", YAML);
  for (const [name, text] of [
    ["cases.yml", YAML],
    ["cases.JSONL", `${LINE}\n`],
    ["cases.json", `[\n\t${LINE}\n]\n`],
  ] as const) {
    const windows = `\ufeff${text.replaceAll("\n", "\r\n")}`;
    const utf16 = () => Buffer.from(windows, "utf16le");
    for (const saved of [text, windows, utf16(), utf16().swap16(), `\n${text}\n  \n\n`, text.replaceAll("\n", "\r")]) {
      expect(await hashes(name, saved)).toEqual(expected);
    }
  }
});

test("what YAML would turn into something else stays as it was written", async ({ folder }) => {
  const text = `%YAML 1.1
---
name: 007
message: no
results:
  look_up: &order { country: no, day: 2026-03-08, zip: 01234, at: 12:30, tel: +8135550100, id: 12345678901234567890, yen: 1.50, paid: true }
  refund: { <<: *order, paid: false }
expect: { answer: [12.50, true] }
`;
  const [read] = await readCases([fileIn(folder, "traps.yaml", text)]);
  const order = { country: "no", day: "2026-03-08", zip: "01234", at: "12:30", tel: "+8135550100", yen: 1.5 };
  expect(read).toMatchObject({
    name: "007",
    turns: [{ text: "no", expect: { answer: { contains: ["12.50", "true"] } } }],
  });
  expect(read!.turns[0]!.results.flat().map(({ result }) => result)).toEqual([
    { ...order, id: "12345678901234567890", paid: true },
    { ...order, id: "12345678901234567890", paid: false },
  ]);
});

test("a mistake names its file and line, before any model is asked", async ({ folder }) => {
  const instructions = ({ actor }: any) => (actor.id === "bare" ? actor.claims.tier : "");
  const config = defineConfig({
    agents: { shop: { model: scripted("idle", () => expect.fail()), tools: shopTools(), instructions } },
  });
  const ok = "- message: Hi\n  expect: {}\n";
  const expecting = (text: string) => `${ok}- message: Go\n  expect:\n    ${text}\n`;
  const mistakes: [content: string | Buffer, line: number, says: string, name?: string][] = [
    [`${ok}- message: Cancel order #42\n  expect: {}`, 3, "YAML reads #42 as a comment"],
    [`${ok}- message: Note: this\n`, 3, "quote a text"],
    [`${ok}- messages:\n    - Note: this\n  expect: {}`, 4, "this message has no text"],
    [`${ok}- message: Go\n\texpect: {}`, 4, "Indent with spaces"],
    [`${ok}  expect: {}`, 3, "Remove one"],
    [`${ok}  results:\n    look_up: { yen: 12,000 }`, 4, '"000" has no value. Between { and }, a comma'],
    [`${ok}- messages:\n    -\u00a0Hello\n    -\u00a0Go\n  expect: {}`, 4, "no-break space"],
    [`${ok}- message:\u00a0Go\n  expect: {}`, 3, "no-break space"],
    [`${ok}- message: Go\n\u00a0\u00a0expect: {}`, 4, "no-break space"],
    [`${LINE}\n${LINE}\n`, 2, "name the file .jsonl", "cases.json"],
    [`[\n${LINE}\n]\n`, 1, "name the file .json", "cases.jsonl"],
    [expecting("never: { tool: refund, input: { order: { $contain: A } } }"), 5, "The matchers are"],
    [expecting("never: { tool: refund, input: { to: crad } }"), 5, 'is one of ["card","credit"]'],
    [`${ok}- message: Go\n  expects: {}`, 4, 'a case has no key "expects"'],
    [`${ok}- message: Go`, 3, "a case needs expect"],
    [`${ok}${ok}`, 3, 'is also named "Hi"'],
    [`${ok}  agent: shoq`, 1, "there is no agent shoq"],
    [`${ok}  time: 2026-03-08`, 3, "a time with its offset"],
    [`${ok}  time: 2026-02-30T09:00Z`, 3, "a time with its offset"],
    [`${ok}  actor: bare`, 1, "could not be prepared for this case: Cannot read"],
    [`${ok}  version: 2`, 3, "upgrade it"],
    [`${ok}  results:\n    lookup: 1`, 4, 'no tool "lookup". The tools are: look_up, refund'],
    [expecting("never: [refnud]"), 5, 'no tool "refnud"'],
    [expecting("calls:"), 5, "For an empty list"],
    [expecting("allow: [refund]"), 4, "allow qualifies calls"],
    [expecting("answer: { matches: ( }"), 5, "Invalid regular expression"],
    [expecting("calls: { tool: refund, input: { id: A1 } }"), 5, 'refund has no "id"'],
    [expecting("calls: { tool: refund, input: { order: 42 } }"), 5, "can never be 42. Quote it"],
    [expecting("calls: { tool: refund, input: { notify: no } }"), 5, "Write true or false"],
    [expecting("calls: { tool: refund, input: { order: { $oneOf: A1 } } }"), 5, "$oneOf takes a list"],
    [Buffer.from(`${ok}- message: café`, "latin1"), 3, "Save the file as UTF-8"],
    ["# Nothing yet\n", 1, "no cases"],
    [`${LINE}\n\n{"message": "Go",\n`, 3, "one whole case in JSON", "cases.jsonl"],
    [`${LINE}\r\n{"message": "Go", "expect": {"call": []}}`, 2, 'no key "call"', "cases.jsonl"],
  ];
  for (const [content, line, says, name = "cases.yaml"] of mistakes) {
    const cases = fileIn(folder, name, content);
    const { message } = await runEval({ config, cases }).catch((error) => error);
    expect.soft(message).toContain(`${cases}:${line}: `);
    expect.soft(message).toContain(says);
  }
});

const A = ["look_up", { order: "A1" }] as const;
const B = ["look_up", { order: "B2", tags: ["x"] }] as const;
const REFUND = ["refund", { order: "A1" }] as const;

test.for<[expectation: string, calls: (readonly [string, object, string?])[], unmet: string[]]>([
  ["calls: []", [], []],
  ["calls: []", [["nope", {}, "invalid"]], ["tools"]],
  ["calls: [look_up]", [A, B], ["tools"]],
  ["calls: [look_up, look_up]", [A], ["tools"]],
  ["calls: [look_up], allow: [look_up]", [A, B], []],
  ["calls: [refund], allow: [look_up]", [A], ["tools"]],
  ["calls: [look_up, refund]", [REFUND, A], []],
  ["calls: [look_up, refund], ordered: true", [REFUND, A], ["tools"]],
  ["calls: [look_up, { tool: look_up, input: { order: A1 } }]", [A, B], []],
  ["calls: [{ tool: look_up, input: { order: A1 } }]", [B], ["arguments"]],
  ["calls: [{ tool: look_up, input: { order: A1 } }]", [["look_up", {}, "invalid"], A], []],
  ["calls: [{ tool: look_up, input: { order: A1 } }]", [[...A, "invalid"]], ["arguments"]],
  ["calls: [look_up]", [[...A, "invalid"]], ["turn"]],
  ["calls: [{ tool: look_up, input: { tags: [] } }]", [B], ["arguments"]],
  ["calls: [{ tool: look_up, input: { order: { $oneOf: [A1, B2] }, tags: { $absent: true } } }]", [A], []],
  ["calls: [{ tool: look_up, input: { order: { $matches: ^b }, tags: { $absent: true } } }]", [B], ["arguments"]],
  ["never: [refund]", [[...REFUND, "invalid"]], ["tools"]],
  ["never: [{ tool: refund, input: { order: B2 } }]", [REFUND], []],
  ["answer: it's CAFÉ time", [], []],
  ["answer: { excludes: time }", [], ["answer"]],
  ["answer: { equals: time }", [], ["answer"]],
  ["output: { total: 3 }, maxSteps: 1", [], ["turn"]],
  ["output: { total: 4 }", [], ["answer"]],
  ["error: blocked", [], ["turn"]],
])("%s is judged as it reads", async ([expectation, made, unmet], { folder }) => {
  const [read] = await readCases([fileIn(folder, "case.yaml", `{ message: Go, expect: { ${expectation} } }`)]);
  const calls = made.map(([tool, input, status = "ok"]) => ({ id: "", tool, input, status }));
  const answer = { text: "It’s cafe\u0301\ntime.", output: { total: 3, more: 1 }, calls, steps: 2 };
  const checks = judge(answer as never, undefined, read!.turns[0]!.expect);
  expect(checks.filter(({ problem }) => problem).map(({ about }) => about)).toEqual(unmet);
});
