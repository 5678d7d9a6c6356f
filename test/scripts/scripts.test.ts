import { agentTool, askUserTool, codeTool, defineConfig, defineTool, handoffTool, ToolError } from "outlast";
import { describe, expect } from "vitest";
import { z } from "zod";
import { call, finished, obedient, plan, play, refundTool, toldOf, untilRequest } from "../calls/support.ts";
import { gate, next, ofType, turnError, untilAbort } from "../support/events.ts";
import { onClaude, test } from "../support/harness.ts";
import { activityTypes, bytesOf, resetBefore, taskFailures } from "../support/history.ts";
import { TEST_ALL } from "../support/long.ts";
import { startPoints } from "../support/points.ts";
import { spawnSurvivor, spawnWorker } from "../support/worker-process.ts";

const by = { by: "dana" };
const script = (code: string, tool = "run_code") => call(tool, { code });
const refunds = (...amounts: number[]) =>
  `for (const amount of ${JSON.stringify(amounts)}) await tools.refund({ order_id: "A1", amount });`;

const lookup = defineTool({
  description: "Looks up a record.",
  input: z.object({ n: z.number(), bytes: z.number().default(10) }),
  output: z.object({ n: z.number(), text: z.string() }),
  effect: "read",
  run({ n, bytes }) {
    if (n < 0) throw new ToolError("No such record.");
    return { n, text: "private ".padEnd(bytes, "x") };
  },
});

describe("a script", () => {
  test("makes ordinary calls, and the model reads only what it returns", async ({ start, expect }) => {
    const [arrived, together] = [new Set<number>(), gate()];
    const meet = defineTool({
      ...lookup,
      async run({ n }) {
        if (arrived.add(n).size === 3) together.open();
        await together.opened;
        return { n, text: "" };
      },
    });
    const tools = {
      lookup,
      meet,
      secret: { ...lookup, hidden: true },
      summary: { ...lookup, toModel: () => "short" },
      slow: { ...lookup, background: { after: "1ms" } },
      clerk: agentTool("agent"),
      away: handoffTool("other"),
      run_code: codeTool(),
    } as const;
    const other = onClaude();
    const world = await start({ model: obedient, agent: { tools }, config: { agents: { other } } });
    const { chat, answer, told } = await play(world, [
      script(`\`\`\`ts
        const met: { n: number }[] = await Promise.all([1, 2, 3].map((n) => tools.meet({ n })));
        const failing = [tools.lookup({}), tools.lookup({ n: -1 }), tools.secret({ n: 1 }), tools.away(), tools.run_code({ code: "1" })];
        console.log("met", met.map(({ n }) => n));
        return {
          kinds: await Promise.all(failing.map((each) => each.catch(({ kind }) => kind))),
          length: (await tools.lookup({ n: "4", bytes: 100_000 })).text.length,
          others: [await tools.summary({ n: 1 }), (await tools.slow({ n: 5 })).n, await tools.clerk({ task: "Hi" })],
          host: [typeof process, typeof require, typeof fetch, tools.lookup.constructor("return typeof process")()],
        };
      \`\`\``),
    ]);

    expect(told).toEqual([
      {
        printed: "met [1,2,3]",
        result: {
          kinds: ["invalid_arguments", "failed", "unknown_tool", "refused", "refused"],
          length: 100_000,
          others: ["short", 5, "Done."],
          host: Array(4).fill("undefined"),
        },
      },
    ]);
    const [outer, ...inner] = answer.calls;
    expect(inner.map(({ parentCallId }) => parentCallId)).toEqual(Array(12).fill(outer!.id));
    expect((await finished(chat)).filter(({ parentCallId }) => parentCallId === outer!.id)).toHaveLength(12);
    expect(await chat.result(inner[9]!.id)).toEqual({ n: 1, text: "private xx" });
    expect(activityTypes(await world.histories(chat)).filter((type) => type === "meet")).toHaveLength(3);
    const sent = JSON.stringify(world.mock.requests.map(({ body }) => body));
    expect(sent).toContain("lookup(args: { n: number; bytes?: number }): Promise<{ n: number; text: string }>;");
    expect(sent).not.toMatch(/private|secret\(args|away\(args/);
  });

  const ALL_CODE: [code: string, told: unknown][] = [
    ["async function main() { return (await tools.lookup({ n: 1 })).n }", 1],
    ["export default async function () { return 2 }", 2],
    ["(async () => new Map<string, number>([['a', 3]]))()", { a: 3 }],
    ["[Object.keys(tools), 0 / 0]", [["lookup"], "NaN"]],
    ["const a = 1;\nconst b = ;", /SyntaxError.*\nAt line 2: const b = ;/],
    ["\n\nawait tools.lookup({ n: -1 })", /lookup: No such record.\nAt line 3/],
    ["import fs from 'fs'", /cannot import/],
    ["await new Promise(() => {})", /nothing will settle/],
    ["const f = () => f() + 1;\nf()", /stack overflow\nAt line 1/],
    ["new ArrayBuffer(2e8)", /128 MB of memory/],
    ["let list;\nfor (;;) list = { list };", /128 MB of memory/],
    ["return 'x'.repeat(400_000)", /returned more than 384 KB/],
    ["throw null", /^It threw null$/],
    [
      `const fail = async (n) => (await tools.lookup({ n })).missing.field;
      [1, 2].forEach(fail);
      const caught = [3, 4].map(fail);
      await tools.lookup?.({ n: 5 });
      (await Promise.allSettled(caught)).length`,
      { result: 2, printed: expect.stringMatching(/^2 promises failed.*TypeError.*\nAt line 1/) },
    ],
    ["for (let n = 0; n < 9; n++) tools.lookup({ n })", /may make 5 calls.\nAt line 1/],
    [
      "let n = 0, m = 0\nif (n) for (;;) m++; else a: do for (const _ of [1]) n++; while (n < 3)\nfor (;m < 2;) m++\nn + m",
      5,
    ],
  ];

  // Each script starts a thread, which costs CI more than the rest of its run.
  const CODE = TEST_ALL ? ALL_CODE : ALL_CODE.slice(-6);

  test("runs what models write, and says what is wrong with the rest", async ({ start, expect }) => {
    const tools = { lookup, run_code: codeTool({ maxCalls: 5 }), brief: codeTool({ timeout: "100ms" }) };
    const world = await start({ model: obedient, agent: { tools } });
    const busy = ["Math.abs(1);\nfor (;;) try { for (;;); } catch {}", "\n/^(a+)+$/.test('a'.repeat(60) + 'b')"];
    const { told } = await play(world, [
      [...CODE.map(([code]) => script(code)), ...busy.map((code) => script(code, "brief"))],
    ]);

    expect(told).toMatchObject([
      ...CODE.map(([, each]) => (each instanceof RegExp ? { message: expect.stringMatching(each) } : each)),
      ...busy.map(() => ({
        error: "timeout",
        message: expect.stringContaining("At line 2"),
        note: "The script made no calls.",
      })),
    ]);
  });

  test("pays nothing twice when it is sent again or reset, and can be undone", async ({ start, expect }) => {
    const [undone, keys] = [[] as number[], [] as string[]];
    const { tool: refund, runs } = refundTool({ undo: ({ amount }) => undone.push(amount) });
    const set = refundTool({ effect: "idempotent", run: (_, { idempotencyKey }) => keys.push(idempotencyKey) }).tool;
    const world = await start({ model: obedient, agent: { tools: { refund, set, run_code: codeTool() } } });
    const sets = 'for (const amount of [1, 1, 2, 1]) await tools.set({ order_id: "A1", amount });';
    const text = plan(script(`${sets + refunds(1, 2)}\nmissing()`), script(`${sets + refunds(1, 2, 3)} return "paid"`));
    const turn = await world.chat.send(text);
    await turn.answer();

    const [failed, again] = toldOf(world, text);
    expect(failed.message).toMatch(/ReferenceError.*\nAt line 2/);
    expect(failed.note).toMatch(/2 × refund \(ok\).*do not repeat them.*refund \{"order_id":"A1","amount":2\}/);
    expect(again).toMatchObject({ result: "paid", note: expect.stringContaining("2 × refund (already_done)") });
    expect(keys.map((key) => keys.indexOf(key))).toEqual([0, 0, 2, 3, 0, 0, 2, 3]);

    await resetBefore(world.temporal, world.chat.workflowId, "refund", 1);
    await world.chat.ask("Thanks");
    expect(runs.map(({ amount }) => amount)).toEqual([1, 2, 3]);
    await turn.undo();
    expect(undone).toEqual([3, 2, 1]);
  });

  test.runIf(TEST_ALL).for(["the model", "sub-agents"])(
    "with too many effects to list still parts equal idempotent calls, when sent by %s",
    async (sender, { start, expect }) => {
      const keys: string[] = [];
      const set = defineTool({
        ...lookup,
        output: undefined,
        effect: "idempotent",
        run: ({ n }, { idempotencyKey }) => n % 1000 === 0 && keys.push(idempotencyKey),
      });
      const tools = { set, run_code: codeTool(), clerk: agentTool("agent") };
      const world = await start({ model: obedient, agent: { tools } });
      const many = (from: number, end = "") => {
        const sent = script(
          `await Promise.all([...Array(130).keys()].map((n) => tools.set({ n: ${from} + n })));${end}`,
        );
        return sender === "the model" ? sent : call("clerk", { task: plan(sent) });
      };
      const one = (n: number) => call("set", { n });
      await play(world, [many(0), many(1000, "missing()"), many(1000), many(0), one(0), one(0), one(1000)]);
      expect(keys.map((key) => keys.indexOf(key))).toEqual([0, 1, 1, 3, 3, 3, 6]);
    },
  );

  test("waits for approvals and answers, and resumes on another worker", async ({ start, expect }) => {
    const { tool: refund, runs } = refundTool({ needsApproval: true });
    const setup = {
      agent: { tools: { refund, lookup, ask: askUserTool(), run_code: codeTool() } },
      config: { rolloverEvents: 40 },
    };
    const world = await start({ model: obedient, ...setup });
    const code = `
      const pay = (amount) => tools.refund({ order_id: Date.now() + ":" + Math.random(), amount });
      for (let n = 0; n < 5; n++) await tools.lookup({ n });
      const both = [pay(1).catch(({ kind }) => kind), pay(2)];
      const first = await Promise.race(both);
      return [first, await tools.ask({ question: "More?" }), await both[0]];`;
    const { chat, turn, text } = await untilRequest(world.chat, script(code));
    const { request: second } = await next(turn, "request_opened", ({ request }) => request.callId.endsWith("_7"));
    const { request: first } = await next(turn, "request_opened", ({ request }) => request.callId.endsWith("_6"));
    await chat.approve(second.id, by);
    await next(turn, "request_opened", ({ request }) => request.kind === "question");
    await world.worker.shutdown();
    await world.addWorker(setup);
    await chat.deny(first.id, by);
    await chat.send("No");
    await turn.answer();

    expect(toldOf(world, "No")[0].result).toEqual([{ refunded: 2 }, "No", "not_approved"]);
    expect(runs).toEqual([second.input]);
    await expect(chat.approve(first.id, by)).rejects.toMatchObject({ code: "already_answered" });
    const histories = await world.histories();
    expect([histories.length > 2, taskFailures(histories)]).toEqual([true, []]);
    expect(ofType(await chat.transcript(), "call_started")).toHaveLength(9);
    expect(toldOf(world, text)).toEqual([]);
  });

  test("stops at the turn's limit and at a cancel, and ends the calls that it left", async ({ start, expect }) => {
    const { tool: refund, runs } = refundTool();
    const waiting = gate();
    const wait = defineTool({
      ...lookup,
      run(_, { signal }) {
        waiting.open();
        return untilAbort(signal);
      },
    });
    const agent = { tools: { refund, wait, run_code: codeTool() }, limits: { calls: 4, parallelCalls: 1 } };
    const world = await start({ model: obedient, agent });
    const [limited, left] = await Promise.all([
      play(world, [script(`try { ${refunds(1, 2, 3, 4)} } catch {}`), call("refund")]),
      play(world, [script('tools.refund({ order_id: "B", amount: 7 }); throw new Error("Oops")')]),
    ]);
    const turn = await world.chat.send(
      plan(script('await Promise.all([tools.wait({ n: 1 }), tools.refund({ order_id: "C", amount: 9 })])')),
    );
    await waiting.opened;
    await turn.cancel();

    expect(limited.statuses).toEqual(["denied", "ok", "ok", "ok", "denied"]);
    expect(limited.told[0].message).toMatch(/stopped at line 1: this turn has used its 4 calls/);
    expect(left.statuses).toEqual(["error", "ok"]);
    const { calls } = (await turnError(turn.answer())).partial;
    expect(calls.map(({ status }) => status)).toEqual(Array(3).fill("cancelled"));
    expect(runs.map(({ amount }) => amount).sort()).toEqual([1, 2, 3, 7]);
  });

  test("computes on no cut or altered result unawares, and leaves the model's own limit as it was", async ({
    start,
    expect,
  }) => {
    const tools = {
      lookup,
      book: defineTool({ ...lookup, effect: "once" }),
      card: defineTool({ ...lookup, run: () => ({ n: 4242, text: "" }) }),
      down: defineTool({
        ...lookup,
        retry: { attempts: 1 },
        fallback: [],
        run: () => Promise.reject(new Error("Down")),
      }),
      run_code: codeTool(),
    };
    const modelOptions = { guardrail: { id: "g1", version: "1" } };
    const world = await start({
      model: obedient,
      mock: { guardrail: { mask: ["4242"] } },
      agent: { tools, limits: { steps: 3 } },
      modelOptions,
    });
    const kinds = (...calls: string[]) =>
      script(`return Promise.all([${calls.join()}].map((each) => each.then(() => "ok", ({ kind }) => kind)))`);
    const unknown = Array.from({ length: 30 }, () => "tools.none()");
    const [altered, counted] = await Promise.all([
      play(world, [
        call("book", { n: 1, bytes: 40_000 }),
        kinds(
          "tools.book({ n: 1, bytes: 40000 })",
          "tools.card({ n: 1 })",
          "tools.down({ n: 1 })",
          "tools.lookup({ n: 1, year: 2 })",
        ),
      ]),
      play(world, [kinds(...unknown), Array.from({ length: 30 }, (_, n) => call("lookup", { n }))]),
    ]);

    expect(altered.told[1].result).toEqual(["already_done", "bad_result", "ok", "ok"]);
    expect(altered.told[1].note).toContain("1 × down: This is a fallback");
    expect(altered.told[1].note).toMatch(/1 × lookup: Some arguments were not used.*year/);
    expect(counted.statuses.slice(31)).toEqual([...Array(29).fill("ok"), "denied"]);
  });

  test("reaches tools that no search has found, and only those of its actor and its list", async ({
    start,
    expect,
  }) => {
    const many = Object.fromEntries(Array.from({ length: 150 }, (_, n) => [`lookup_${n}`, lookup]));
    const scripts = { run_code: codeTool(), narrow: codeTool({ tools: ["lookup_1"] }) };
    const world = await start({
      model: obedient,
      agent: { tools: ({ actor }) => ({ ...many, ...scripts, ...(actor.id === "ann" && { own: lookup }) }) },
    });
    const code =
      'return Promise.all(["lookup_1", "lookup_99", "own"].map((name) => tools[name]({ n: 1 }).then(({ n }) => n, ({ kind }) => kind)))';

    expect((await play(world, [[script(code), script(code, "narrow")]], { id: "ann" })).told).toEqual([
      [1, 1, 1],
      [1, "refused", "refused"],
    ]);
    expect((await play(world, [script(code)], { id: "bob" })).told).toEqual([[1, 1, "unknown_tool"]]);
    expect(world.mock.requests.at(-1)!.tools).toEqual(["outlast_find_tools", "run_code", "narrow"]);
  });

  test("refuses bad options", ({ expect }) => {
    const tools = { run_code: codeTool({ maxCalls: 0 }) };
    expect(() => defineConfig({ agents: { agent: onClaude({ tools }) } })).toThrow(/run_code.*maxCalls/);
  });

  test("goes on when its worker is killed, and pays no refund twice", async ({ world: open, defer, expect }) => {
    const count = TEST_ALL ? 200 : 6;
    const [world, points] = [await open({ model: obedient }), await startPoints()];
    defer(points.close);
    const options = { config: new URL("refunds.config.mjs", import.meta.url), env: points.env };
    const worker = await spawnWorker(world, { ...options, defer });
    const held = points.hold(`refund:${count - 3}`);
    const text = plan(
      script(`const failed = [];
        for (let id = 0; id < ${count}; id++)
          await tools.refund({ id, ref: Date.now() + ":" + Math.random() }).catch(({ kind }) => failed.push([id, kind]));
        return failed;`),
    );
    const turn = await world.chat.send(text);
    await held;
    await worker.kill();
    await spawnSurvivor(world, options);

    expect((await turn.answer()).calls).toHaveLength(count + 1);
    expect(toldOf(world, text)[0].result).toEqual([[count - 3, "unknown_outcome"]]);
    expect(Array.from({ length: count }, (_, id) => points.count(`refund:${id}`))).toEqual(Array(count).fill(1));
  });

  test.runIf(TEST_ALL)("of 1,000 calls needs no option, and its history grows linearly", async ({ start, expect }) => {
    const world = await start({ model: obedient, agent: { tools: { lookup, run_code: codeTool() } } });
    const bytesFor = async (count: number): Promise<number> => {
      const code = `const all = await Promise.all(Array.from({ length: ${count} }, async (_, n) => (await tools.lookup({ n, bytes: 8000 })).n));
        return all.reduce((sum, n) => sum + n)`;
      const { chat, told, statuses } = await play(world, [script(code)]);
      expect([told, statuses]).toEqual([[(count * (count - 1)) / 2], Array(count + 1).fill("ok")]);
      const histories = await world.histories(chat);
      expect(histories.length > 1).toBe(count === 1000);
      return histories.reduce((sum, history) => sum + bytesOf(history).length, 0);
    };
    expect((await bytesFor(1000)) / (await bytesFor(100))).toBeLessThan(11);
  });
});
