import { attachment, ToolError } from "outlast";
import { describe, expect } from "vitest";
import { collect, turnError } from "../../support/events.ts";
import { test } from "../../support/harness.ts";
import { textOf } from "../../support/history.ts";
import { spawnWorker } from "../../support/worker-process.ts";
import { callNote, noteTool } from "./tools.ts";

const guardrail = { id: "abc123", version: "1" };
const guarded = () => ({ modelOptions: { guardrail }, mock: { guardrail: { block: ["turnip"], mask: ["Alice"] } } });
const lastSent = ({ requests }: { requests: { operation: string; body: object }[] }): string =>
  JSON.stringify(requests.findLast(({ operation }) => operation !== "ApplyGuardrail")!.body);

describe("a block ends its own turn and no other", () => {
  test("on a message", async ({ start }) => {
    const { chat, mock } = await start({ ...guarded(), model: ["Hello."] });
    expect(await turnError(chat.ask("I like turnip"))).toMatchObject({
      reason: "blocked",
      message: expect.stringContaining("Sorry"),
    });
    expect((await turnError(chat.ask('["turnip"]'))).reason).toBe("blocked");
    expect((await chat.ask("Hi")).text).toBe("Hello.");
    expect(lastSent(mock)).not.toContain("turnip");
  });

  test("on a reply, whose calls do not run", async ({ start }) => {
    const { tools, notes } = noteTool();
    const model = [callNote("first"), { text: "A turnip.", ...callNote("second") }, "Hello."];
    const { chat, histories } = await start({ ...guarded(), agent: { tools }, model });
    expect((await turnError(chat.ask("Go"))).reason).toBe("blocked");
    expect((await chat.ask("Hi")).text).toBe("Hello.");
    expect(notes).toEqual(["first"]);
    expect(textOf(await histories())).not.toContain("turnip");
  });

  test("when the service sends no trace", async ({ start }) => {
    const { chat, mock } = await start({
      ...guarded(),
      model: [{ text: "No.", stop: "guardrail_intervened" }, "Hello."],
    });
    expect(await turnError(chat.ask("A parsnip"))).toMatchObject({ reason: "blocked", message: "No." });
    expect((await chat.ask("Hi")).text).toBe("Hello.");
    expect(lastSent(mock)).not.toContain("parsnip");
  });

  test.for(["native", "prompt"] as const)(
    "on text that it had not seen or had passed (%s)",
    async (toolCalling, { start }) => {
      const { chat, mock } = await start({
        modelOptions: { guardrail, toolCalling },
        agent: { tools: noteTool("A turnip.").tools },
        model: [callNote("turnip"), "Your turnip is noted.", { fault: "denied" }, "Hello.", "Again."],
      });
      await chat.ask("Remember the leek");
      expect((await turnError(chat.ask("One more turnip"))).reason).toBe("model_failed");
      mock.guardrail.block = ["turnip"];

      expect((await chat.ask("Hi")).text).toBe("Hello.");
      const sent = mock.requests.length;
      expect((await chat.ask("Hi again")).text).toBe("Again.");
      expect(mock.requests).toHaveLength(sent + 1);
      expect(lastSent(mock)).not.toContain("turnip");
      expect(lastSent(mock)).toContain("leek");
      expect((await turnError(chat.ask("One more turnip"))).reason).toBe("blocked");
    },
  );
});

test("no file gets past the guardrail to the model", async ({ start }) => {
  const file = (text: string, mediaType: "text/csv" | "application/pdf" = "text/csv") =>
    attachment({ data: Buffer.from(text), mediaType });
  const agent = { tools: noteTool([file("turnip,1"), file("onion,2")]).tools };
  const { chat, mock } = await start({ ...guarded(), agent, model: [callNote("a"), "Done.", "Hello."] });
  expect((await turnError(chat.ask("Read it", { attachments: [file("turnip")] }))).reason).toBe("blocked");

  const attachments = [file("leek"), file("%PDF turnip", "application/pdf")];
  expect((await chat.ask("Read these", { attachments })).text).toBe("Done.");
  expect(lastSent(mock)).toMatch(/leek.*was left out.*Blocked by a guardrail.*onion/);
  expect(lastSent(mock)).not.toMatch(/turnip|"document":/);

  mock.guardrail.block = ["turnip", "leek"];
  expect((await chat.ask("Hi")).text).toBe("Hello.");
  expect(lastSent(mock)).not.toMatch(/turnip|leek/);
});

describe("tool calls", () => {
  test("with blocked arguments are denied, and with masked ones run masked", async ({ start }) => {
    const { tools, notes } = noteTool();
    const model = [callNote("turnip"), callNote("Ring Alice"), "Done."];
    const { chat } = await start({ ...guarded(), agent: { tools }, model });
    expect((await chat.ask("Go")).calls).toMatchObject([
      { status: "denied" },
      { status: "ok", input: { text: "Ring {NAME}" } },
    ]);
    expect(notes).toEqual(["Ring {NAME}"]);
  });

  test("with a blocked result keep their pair, and the result is kept nowhere", async ({ start }) => {
    const agent = { tools: noteTool({ found: "a turnip" }).tools };
    const { chat, mock, histories } = await start({ ...guarded(), agent, model: [callNote("a"), "Sorry.", "Hello."] });
    expect(await chat.ask("Go")).toMatchObject({ text: "Sorry.", calls: [{ status: "error" }] });
    expect((await chat.ask("Hi")).text).toBe("Hello.");
    expect(lastSent(mock)).toContain("a guardrail blocked its result");
    expect(textOf(await histories()) + lastSent(mock)).not.toContain("turnip");
  });

  test("with a long result are checked in pieces, through a throttle", async ({ start }) => {
    const agent = { tools: noteTool(`${"word ".repeat(5600)}Alice`).tools };
    const { chat, mock } = await start({ ...guarded(), agent, model: [callNote("a"), "Done."] });
    mock.guardrail.throttles = 1;
    expect((await chat.ask("Go")).calls).toMatchObject([{ status: "ok" }]);
    expect(lastSent(mock)).toContain(`${"word ".repeat(5600)}{NAME}`);
  });

  test("are refused while the guardrail cannot be reached", async ({ start }) => {
    const { tools, notes } = noteTool();
    const { chat, mock } = await start({
      ...guarded(),
      agent: { tools },
      model: ({ step }) => (step ? "Done." : callNote("a")),
    });
    mock.guardrail.unreachable = true;
    expect((await chat.ask("Go")).calls).toMatchObject([{ status: "denied" }]);
    expect(lastSent(mock)).toContain("could not check the arguments");
    expect(notes).toEqual([]);
    mock.guardrail.unreachable = false;
    expect((await chat.ask("Again")).calls).toMatchObject([{ status: "ok" }]);
  });
});

test("masking is an answer, and what was masked reaches no history, event or log", async ({ world, defer }) => {
  const opened = await world({ ...guarded(), model: [{ calls: [{ tool: "whois" }] }, "It is Alice."] });
  const config = new URL("guardrail-agent.mjs", import.meta.url);
  const worker = await spawnWorker(opened, {
    config,
    defer,
    env: { OUTLAST_LOG_LEVEL: "debug", OUTLAST_LOG_CONTENT: "true" },
  });
  const turn = await opened.chat.send("Whose is it?");
  const events = await collect(turn.events());

  expect(await turn.answer()).toMatchObject({ text: "It is {NAME}.", masked: true, calls: [{ status: "ok" }] });
  expect(opened.mock.requests.at(-1)!.results).toMatchObject([{ content: { result: "{NAME}" } }]);
  expect(worker.log()).toContain("outlast.model");
  expect(textOf(await opened.histories()) + JSON.stringify(events) + worker.log()).not.toContain("Alice");
});

test("what a tool throws is checked like a result", async ({ start }) => {
  const throwing = (message: string) =>
    ({ description: "Fails.", input: {}, effect: "read", run: () => Promise.reject(new ToolError(message)) }) as const;
  const tools = { blocked: throwing("No turnip"), masked: throwing("Alice is away") };
  const calls = Object.keys(tools).map((tool) => ({ tool, input: {} }));
  const { chat, mock, histories } = await start({ ...guarded(), agent: { tools }, model: [{ calls }, "Sorry."] });
  await chat.ask("Go");

  expect(lastSent(mock)).toMatch(/A guardrail blocked its error.*\{NAME\} is away/);
  expect(textOf(await histories())).not.toMatch(/turnip|Alice/);
});
