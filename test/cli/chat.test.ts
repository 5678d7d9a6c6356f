import { once } from "node:events";
import { defineTool, openaiCompatible } from "outlast";
import { describe, expect } from "vitest";
import { z } from "zod";
import { freePort, gate, projectOf } from "../support/cli.ts";
import { test } from "../support/harness.ts";
import { refunds } from "./refunds.ts";
import { hasTerminal, inTerminal } from "./terminal.ts";

const [CTRL_C, CTRL_D] = ["\x03", "\x04"];
const idOf = ({ workflowId }: { workflowId: string }) => workflowId.slice("agent/".length);
const steady = (text: string) => text.replace(/[\d,]+ tokens · [\d.]+ s/g, "N tokens · T s");

describe.skipIf(!hasTerminal)("in a terminal", () => {
  test("text streams, a retried reply shows once, and each call has a live line", async ({ start }) => {
    const [cut, working] = [gate(), gate()];
    const search = defineTool({
      description: "Search.",
      input: z.object({ query: z.string() }),
      effect: "read",
      run: (_, { progress }) => Promise.resolve(progress("page 2 of 3")).then(working.wait),
    });
    async function* falseStart() {
      yield `A false start\n${"日本語".repeat(25)}`;
      await cut.wait();
    }
    const world = await start({
      agent: { tools: { search } },
      model: [
        { stream: falseStart(), fault: "cut" },
        { text: "Let me look.", calls: [{ tool: "search", input: { query: "tea" } }] },
        "Found \x1b[2Jit.",
        "Bye.",
      ],
    });
    const chat = inTerminal(projectOf(world), ["chat", "agent", "--conversation", idOf(world.chat)]);
    await chat.shows(/>$/);
    chat.type("Find tea.\r");
    await chat.shows(/A false start\n(日本語){25}$/);
    cut.open();
    await chat.shows(/search \{"query":"tea"\} · page 2 of 3$/);
    chat.type("Than");
    working.open();
    await chat.shows(/> Than$/);
    chat.type("ks.\r");
    await chat.shows(/no tools.*\n\n>$/);
    chat.type(CTRL_D);
    await chat.shows(/Resume with/);

    expect(steady(chat.screen()).split("\n").slice(2)).toEqual([
      "> Find tea.",
      expect.stringMatching(/^! bedrock:.* will try again: Bedrock's response ended/),
      "Let me look.",
      '✓ search {"query":"tea"}',
      "Found it.",
      "search · about N tokens · T s",
      "",
      "> Thanks.",
      "Bye.",
      "no tools · N tokens · T s",
      "",
      expect.stringMatching(/^> ?$/),
      `Resume with: outlast chat agent --conversation ${idOf(world.chat)}`,
    ]);
    expect(await chat.exitCode).toBe(0);
  });

  test("Ctrl-C stops the turn, then clears the line, then leaves; a paste is one message", async ({ start }) => {
    const slow = gate();
    const world = await start({
      model: async ({ text, signal }) => {
        if (text === "Slow.") await Promise.race([slow.wait(), once(signal, "abort")]);
        return `Got ${JSON.stringify(text)}`;
      },
    });
    const chat = inTerminal(projectOf(world), ["chat", "agent"]);
    await chat.shows(/>$/);
    chat.type("Slow.\r");
    await slow.reached;
    chat.type(CTRL_C);
    await chat.shows(/Stopped\.\nno tools.*\n\n>$/);
    chat.type(`never sent${CTRL_C}one\rtwo\r`);
    await chat.shows(/Got "one\\ntwo"\n.*\n\n>$/);
    chat.type(CTRL_C);
    expect(await chat.exitCode).toBe(0);
  });

  test("a request is asked inline, and keys typed before the question never answer it", async ({ start }) => {
    const [setup, thinking] = [refunds(), gate()];
    const world = await start({ ...setup, model: (request) => thinking.wait().then(() => setup.model(request)) });
    const chat = inTerminal(projectOf(world), ["chat", "agent", "--by", "ana"]);
    await chat.shows(/>$/);
    chat.type("Refund me.\r");
    await thinking.reached;
    chat.type("y\r");
    thinking.open();
    await chat.shows(/Needs approval: refund \{"amount":20,"note":"Refund me."\}\n.*\nApprove\? .*\)$/);
    chat.type("n too much\r");
    await chat.shows(/denied by ana: too much[\s\S]*refund \(denied\)[\s\S]*"note":"y"\}\n.*\nApprove\? .*\)$/);
    expect(setup.paid).toEqual([]);
    chat.type("y\r");
    await chat.shows(/approved by ana\n✓ refund.*\nResult: \{"paid":20\}\n.*\n\n>$/);
    chat.type("Again.\r");
    await chat.shows(/"Again\."\}\n.*\nApprove\? .*\)$/);
    chat.type(CTRL_C);
    await chat.shows(/reason\) *\n(.*cancelled.*\n)+Stopped\.\n.*\n\n>$/);
    expect(setup.paid).toEqual([20]);
  });

  test("resuming shows the last turns and joins the open one, whose question another may answer", async ({ start }) => {
    const setup = refunds();
    const world = await start({
      ...setup,
      model: (request) => (request.text === "Refund me." ? setup.model(request) : "Hello."),
    });
    for (const text of ["One.", "Two.", "Three.", "Four."]) await world.chat.ask(text);
    await world.chat.send("Refund me.");
    await expect.poll(() => world.chat.requests(), { timeout: 30_000 }).toHaveLength(1);

    const chat = inTerminal(projectOf(world), ["chat", "agent", "--conversation", idOf(world.chat)]);
    await chat.shows(
      /\(1 earlier turn\)\n\n> Two\.\nHello\.[\s\S]*> Refund me\.\nNeeds approval[\s\S]*Approve\? .*\)$/,
    );
    await world.chat.approve((await world.chat.requests())[0]!.id, { by: "ben" });
    await chat.shows(/\)\s*\n {2}approved by ben\n✓ refund.*\nResult: \{"paid":20\}\n.*\n\n>$/);
    chat.type("/exit\r");
    expect(await chat.exitCode).toBe(0);
  });
});

describe("with piped input", () => {
  test("each line is a turn, the output is plain, and a failed turn shows in the exit code", async ({ start }) => {
    const world = await start({ model: ({ text }) => (text === "Fail." ? { fault: "denied" } : `Got ${text}`) });
    const { code, stdout } = await projectOf(world).run(["chat", "agent"], { stdin: "One.\r\n\nFail.\nTwo." });
    expect(steady(stdout).split("\n\n")).toEqual([
      "> One.\nGot One.\nno tools · N tokens · T s",
      expect.stringMatching(/^> Fail\.\nmodel_failed: .*AccessDenied/),
      "> Two.\nGot Two.\nno tools · N tokens · T s",
      "",
    ]);
    expect(code).toBe(1);
  });

  test("a model server that is not there is named while the turn waits for it", async ({ start }) => {
    const baseURL = `http://127.0.0.1:${await freePort()}/v1`;
    const world = await start({ agent: { model: openaiCompatible("m", { baseURL }) } });
    const chat = projectOf(world).start(["chat", "agent", "--conversation", idOf(world.chat)]);
    chat.child.stdin.end("Hello.\n");
    await chat.sees(/! openai:m failed, and the turn will try again: .*ECONNREFUSED 127\.0\.0\.1/);
    await world.chat.cancel();
    expect((await chat.finished).stdout).toContain("Stopped.");
  });

  test("only a bare yes approves, and any other line stays a message", async ({ start }) => {
    const setup = refunds();
    const world = await start(setup);
    const chat = projectOf(world).start(["chat", "agent", "--conversation", idOf(world.chat)]);
    chat.child.stdin.end("First.\nyes, and another\nyes\n");
    const [, id] = await chat.sees(/It waits for one of:\n {2}outlast approve \S+ (\S+)\n/);
    await world.chat.deny(id!, { by: "ben" });
    const { code, stdout } = await chat.finished;
    expect(stdout).toMatch(/denied by ben[\s\S]*> yes, and another\n[\s\S]*approved by/);
    expect({ code, paid: setup.paid }).toEqual({ code: 0, paid: [20] });
  });

  test("an unknown outcome is settled inline", async ({ start }) => {
    const world = await start(refunds({ onUnknown: "hold" }));
    const { stdout } = await projectOf(world).run(["chat", "agent", "--by", "ana"], { stdin: "Refund me.\ny\n" });
    expect(stdout).toMatch(/Outcome unknown: refund[\s\S]*settled by ana\n✓ refund/);
  });
});
