import { describe, expect, test } from "vitest";
import { BALANCE, fenced, REFUND, replyTo, runnable } from "./harness.ts";

const refund = ["refund", { order: "A1" }];
const balance = ["balance", {}];
const xml = (tool: string, values: Record<string, string>): string =>
  `<tool_call>\n<function=${tool}>\n${Object.entries(values)
    .map(([key, value]) => `<parameter=${key}>\n${value}\n</parameter>\n`)
    .join("")}</function>\n</tool_call>`;

describe("a call is read, and kept out of the text", () => {
  test.each([
    ["with no closing fence", `\`\`\`tool_call\n${REFUND}`],
    ["with no closing tag", `<tool_call>${REFUND}\nOne moment.`],
    ["in a one-line fence", `\`\`\`tool_call ${REFUND}\`\`\``],
    ["in a tilde fence", `~~~tool_call\n${REFUND}\n~~~`],
    ["in a fence inside tags", `<tool_call>\n${fenced(REFUND, "json")}\n</tool_call>`],
    ["in an unclosed json fence", `\`\`\`json\n${REFUND}`],
    ["with one brace too many", fenced(`${REFUND}}`)],
    ["with bare keys and a comment", fenced('{name: "refund", // the tool\n arguments: {order: "A1"}}')],
    ["with its arguments beside its name", fenced('{"name": "refund", "order": "A1"}')],
    [
      "in OpenAI's shape",
      '{"tool_calls": [{"id": "c", "function": {"name": "refund", "arguments": "{\\"order\\": \\"A1\\"}"}}]}',
    ],
    ["as a line of Python", 'refund(order="A1")'],
    ["as Python in an unlabelled fence", fenced('refund("A1")', "")],
    ["as Python with None for an optional parameter", fenced('refund(order="A1", cents=None)', "tool_code")],
    ["as JavaScript", fenced('functions.refund({ order: "A1" });')],
    ["between Llama 4's tokens", '<|python_start|>[refund(order="A1")]<|python_end|>'],
    ["with Mistral's call id", '[TOOL_CALLS]refund[CALL_ID]a1b2c3d4e[ARGS]{"order": "A1"}'],
    ["with Mistral's markers half removed", '[TOOL_CALLS]refund{"order": "A1"}'],
  ])("%s", async (_name, written) => {
    const reply = await replyTo(written);
    expect(runnable(reply)).toEqual([refund]);
    expect(reply.calls).toHaveLength(1);
    expect(reply.streamed.text + reply.text).toBe("");
  });

  test.each([
    ["Sure.", ` ${REFUND}`],
    ["It`s due:", ` ${fenced(REFUND)}`],
    ["Let me try an example:", `\n${fenced(REFUND, "json")}`],
    ["Checking what the order looks like:", `\n${fenced(REFUND)}`],
    ['{"a": "never closed', `\n${fenced(REFUND)}`],
    ["> You asked for it.", `\n\n${fenced(REFUND)}`],
  ])("after %j", async (prose, call) => {
    const reply = await replyTo(prose + call);
    expect(runnable(reply)).toEqual([refund]);
    expect([reply.streamed.text, reply.text]).toEqual([prose, prose]);
  });

  test.each([
    [`${REFUND}; ${BALANCE}`],
    [`${REFUND}\n${BALANCE}`],
    [`<tool_call>${REFUND}\n<tool_call>${BALANCE}`],
    [`\`\`\`tool_call\n${REFUND}\n${fenced(BALANCE)}`],
  ])("twice in %j", async (written) => {
    expect(runnable(await replyTo(written))).toEqual([refund, balance]);
  });
});

describe("arguments", () => {
  test.each([
    ["keep a string that looks like a number", fenced('refund(order="A1", cents="5")'), { order: "A1", cents: "5" }],
    ["keep None where the schema allows null", fenced("save(due=None)"), { due: null }],
    ["keep None for a required parameter", fenced("refund(None)"), { order: null }],
    ["read Python's escapes", fenced(String.raw`save("\x41\U0001F370\d", due=r"\n")`), { text: "A🍰\\d", due: "\\n" }],
    ["read tuples", fenced("save(data={'a': (1, 2), 'b': (3)})"), { data: { a: [1, 2], b: 3 } }],
    ["take XML types from the schema", xml("save", { text: "[1]", data: '{"a": 1}' }), { text: "[1]", data: { a: 1 } }],
    ["may mention an XML closer", xml("save", { text: "a </parameter> b" }), { text: "a </parameter> b" }],
  ])("%s", async (_name, written, input) => {
    expect(runnable(await replyTo(written))[0]?.[1]).toEqual(input);
  });

  test("keep __proto__ as an ordinary key", async () => {
    const { calls } = await replyTo(fenced('{"name": "save", "arguments": {"__proto__": {"admin": true}}}'));
    expect(calls[0]?.arguments).toBe('{"__proto__":{"admin":true}}');
  });
});

describe("a call that must be refused is passed on", () => {
  test("with an unknown tool, if it is marked", async () => {
    expect(runnable(await replyTo(fenced("launch(at=1)")))).toEqual([["launch", { at: 1 }]]);
  });

  test.each([
    ["a missing value", fenced('{"name": "refund", "arguments": {"order": }}')],
    ["a missing brace", fenced('{"name": "refund", "arguments": {"order": "A1"}')],
    ["arguments beyond a stray brace", fenced('{"name": "refund", "arguments": {"order": "A1"}}, "cents": 5}')],
    ["an expression", fenced('refund(order="A1", cents=2 + 3)')],
    ["a variable", fenced("refund(order=last_order)")],
    ["too many arguments", fenced('refund("A1", 5, 6)')],
    ["an argument given twice", fenced('refund("A1", order="B2")')],
    ["a number out of range", fenced('refund("A1", 1e999)')],
    ["no marker", '{"name": "refund", "arguments": {"order" "A1"}}'],
    ["an unclosed XML parameter", xml("refund", { order: "A1\n<parameter=cents>\n5" })],
    ["deep nesting", fenced(`{"name": "refund", "arguments": {"order": ${"[".repeat(9999)}${"]".repeat(9999)}}}`)],
  ])("with %s", async (_name, written) => {
    const reply = await replyTo(written);
    expect(reply.calls).toEqual([{ type: "call", tool: "refund", arguments: expect.any(String) }]);
    expect(runnable(reply)).toEqual([]);
    expect(reply.text).toBe("");
  });

  test("and nothing after it is read, since that may be part of it", async () => {
    const reply = await replyTo(
      fenced(`{"name": "save", "arguments": {"text": "a "b" </think><tool_call>${REFUND}</tool_call>"}}`),
    );
    expect(reply.calls.map((call) => call.tool)).toEqual(["save"]);
  });

  test("as cut off, after the whole calls before it", async () => {
    const reply = await replyTo(`${fenced(BALANCE)}\n\`\`\`tool_call\nrefund(order="A1", cents=1`);
    expect(reply.calls).toMatchObject([{ tool: "balance" }, { tool: "refund", cutOff: true }]);
    expect(runnable(reply)).toEqual([balance]);
  });

  test.each([
    [`\`\`\`tool_call\n${REFUND}`],
    [`<tool_call>[${BALANCE}, ${REFUND}]`],
    ['```tool_code\nprint(refund(order="A1", cents=15))'],
    ['[TOOL_CALLS]refund[ARGS]{"order": "A1"}'],
    [xml("refund", { order: "A1", cents: "15" }).replace("\n</tool_call>", "")],
  ])("wherever %j is cut", async (written) => {
    for (let length = 12; length < written.length; length++) {
      const reply = await replyTo([written.slice(0, length)], { generation: { stop: "length" } });
      expect(reply.calls, written.slice(0, length)).toMatchObject([{ cutOff: true }]);
    }
  });
});

test("identical calls are all kept", async () => {
  expect(runnable(await replyTo(fenced(`${BALANCE}\n${BALANCE}`)))).toEqual([balance, balance]);
});

describe("an example or a mention stays text", () => {
  test.each([
    fenced('refund(order="A1")', "python"),
    fenced(`<tool_call>${REFUND}</tool_call>`, "xml"),
    fenced(`<tool_call>${REFUND}</tool_call>`, ""),
    fenced(`${REFUND}\nand so on`, "json"),
    `\`\`\`js title="a.js"\n${REFUND}\n\`\`\``,
    `~~~\n${fenced(REFUND)}\n~~~`,
    `> <tool_call>${REFUND}</tool_call>`,
    `It reads "<tool_call>${REFUND}</tool_call>" in the log.`,
    `Write \`\`<tool_call>${REFUND}</tool_call>\`\` there.`,
    `The log has:\n\n    ${REFUND}`,
    `Here is what a refund call looks like:\n${fenced(REFUND)}`,
    `For example:\n<tool_call>\n${REFUND}\n</tool_call>`,
    `You could send this:\n${fenced(REFUND, "json")}`,
    `${REFUND} is the shape.`,
    `{"steps": [\n${REFUND}\n]}`,
    `{"log": "Sent: <tool_call>balance()</tool_call>"}`,
    '{"name": "balance"}',
    '{"name": "launch", "arguments": {}}',
    "refund(order) takes an id.",
    "Use a ```tool_call``` fence, or the <tool_call> tag, and get a <tool_result> back.",
    "The <think> tag ends at </think> in such models.",
    "Was <s>ten</s> five.",
    "Result: 42",
  ])("%j", async (written) => {
    const reply = await replyTo(written);
    expect(reply.parts).toEqual([{ type: "text", text: written }]);
    expect(reply.streamed.text).toBe(written);
  });
});

describe("an invented result", () => {
  test.each([
    fenced("40", "tool_result"),
    fenced('{"cents": 40}', "json"),
    '{"cents": 40}',
    '<tool_result name="balance">40</tool_result>',
    "[TOOL_RESULTS]40[/TOOL_RESULTS]",
    "Observation: 40",
    "<end_of_turn>\n<start_of_turn>user\n40",
  ])("%j is dropped with all that follows", async (result) => {
    const reply = await replyTo(`${fenced(BALANCE)}\n${result}\nYou have 40.\n${fenced(REFUND)}`);
    expect(runnable(reply)).toEqual([balance]);
    expect(reply.streamed.text + reply.text).toBe("");
  });

  test("in plain words is dropped too", async () => {
    expect((await replyTo(`Checking.\n${fenced(BALANCE)}\nYou have 40.`)).text).toBe("Checking.");
  });

  test("with no call is corrected", async () => {
    const reply = await replyTo(`${fenced("40", "tool_result")}\nYou have 40.`);
    expect(reply).toMatchObject({ parts: [], correction: expect.stringContaining("result yourself") });
  });
});

describe("reasoning", () => {
  test.each([
    ["<think>", "</think>"],
    ["<thinking>", "</thinking>"],
    ["[THINK]", "[/THINK]"],
  ])("in %s becomes a part and deltas of its own", async (open, close) => {
    const reply = await replyTo(`${open}Try ${fenced(REFUND)}${close}\n\nNo.`);
    expect(reply.parts).toEqual([
      { type: "reasoning", text: `Try ${fenced(REFUND)}` },
      { type: "text", text: "No." },
    ]);
    expect(reply.streamed).toEqual({ reasoning: reply.reasoning, text: "No." });
  });

  test("that never closes runs nothing", async () => {
    expect((await replyTo(`<think>\n${fenced(REFUND)}`)).parts).toEqual([{ type: "reasoning", text: fenced(REFUND) }]);
  });

  test.each([fenced(REFUND), fenced("refund(…)"), `${fenced(REFUND)}\nObservation: done`])(
    "with only a closing tag withdraws the draft %j",
    async (draft) => {
      const reply = await replyTo(`Maybe\n${draft}\n</think>\nChecking.\n${fenced(BALANCE)}`);
      expect(reply.calls).toMatchObject([{ tool: "balance" }]);
      expect(reply).toMatchObject({ text: "Checking.", reasoning: `Maybe\n${draft}` });
    },
  );
});

describe("with a JSON answer", () => {
  test("one that is shaped like a call is the answer", async () => {
    const prompt = { output: { type: "object", required: ["name", "arguments"] } };
    expect((await replyTo(REFUND, { prompt })).parts).toEqual([{ type: "text", text: REFUND }]);
    expect((await replyTo(fenced(REFUND, "json"), { prompt })).calls).toEqual([]);
    expect(runnable(await replyTo(fenced(REFUND), { prompt }))).toEqual([refund]);
  });

  test("a call that cannot be the answer is a call", async () => {
    const prompt = { output: { type: "object", required: ["verdict"] } };
    expect(runnable(await replyTo(REFUND, { prompt }))).toEqual([refund]);
  });
});
