// A server's questions and sign-ins, as the official clients of AG-UI and of useChat show them.
import { randomUUID } from "node:crypto";
import { HttpAgent } from "@ag-ui/client";
import { AbstractChat, DefaultChatTransport } from "ai";
import { expect } from "vitest";
import { answerInWords } from "../../core/views/request-in-words.ts";
import { newId, serveGateway } from "../gateway/support.ts";
import { mcpClient } from "../gateway/task-support.ts";
import { next } from "../support/events.ts";
import { test } from "../support/harness.ts";
import { TEST_ALL } from "../support/long.ts";
import { FORM, startModernServer } from "./asking-servers.ts";
import { REDIRECT, requestIn, startProtected } from "./oauth-support.ts";
import { calls, newKey, obedient } from "./support.ts";

const WAIT = { timeout: 60_000 };

function useChat(url: string, user: string) {
  const state = {
    status: "ready",
    messages: [] as any[],
    pushMessage: (message: any) => state.replaceMessage(state.messages.length, message),
    replaceMessage(index: number, message: any) {
      state.messages = state.messages.toSpliced(index, 1, structuredClone(message));
    },
    snapshot: (value: unknown) => structuredClone(value),
  };
  const transport = new DefaultChatTransport({ api: `${url}/agents/agent/chat`, headers: { "x-user": user } });
  const chat = new (AbstractChat as any)({ id: newId(), state, transport });
  const shown = (): string => chat.lastMessage?.parts.map(({ text = "" }) => text).join("") ?? "";
  return { chat, shown, say: (text: string) => chat.sendMessage({ text }).then(() => chat.error ?? shown()) };
}

test("a user sees what a server asks, and the call goes on", { timeout: 120_000 }, async ({ world, defer }) => {
  const modern = await startModernServer(defer);
  const notes = await startProtected(defer, { upstream: modern.url });
  const { addWorker, client, newChat, temporal } = await world({
    model: obedient,
    settings: { keys: newKey() } as never,
  });
  const mcp = { notes: { url: notes.url, oauth: { redirectUrl: REDIRECT }, listTimeout: "60s" } } as const;
  await addWorker({ agent: { mcp }, config: { rolloverEvents: TEST_ALL ? 60 : undefined } });
  const web = await serveGateway(defer, { client, auth: ({ headers }) => ({ id: headers.get("x-user") ?? "fay" }) });
  const signIn = (link: string | undefined, id: string) =>
    client.finishSignIn(notes.visit(link, id), { actor: { id } });
  const revoke = (id: string) => {
    for (const tokens of [notes.access, notes.refresh])
      for (const [token, { account }] of tokens) if (account === id) tokens.delete(token);
  };
  const statesOf = (name: string) => modern.rounds.filter(({ job }) => job === name).map(({ state }) => state);
  const ROUNDS = [undefined, "1", '{"bags":2,"seat":"aisle"}'];

  const cases = {
    async inUseChat() {
      const { shown, say } = useChat(web.url, "ann");
      const first = say(calls(["book", { job: "chat" }]));
      await expect.poll(shown, WAIT).toContain("Sign in to notes");
      await signIn(/http\S+/.exec(shown())![0], "ann");
      expect(await first).toContain("notes asks: Seat?\n\n- seat [one of aisle, window; required]");
      expect(await say("seat: roof")).toContain('seat: expected one of "aisle", "window".');
      expect(await say("seat: aisle; bags: 2")).toContain("https://pay.example/1");
      expect(await say("Done")).toBe("Done.");
      expect(statesOf("chat")).toEqual(ROUNDS);
    },
    async inUseChatWithoutSignIn() {
      const { chat, shown, say } = useChat(web.url, "bob");
      const replyToLink = async (asking: string, reply: string) => {
        let isOver = false;
        const first = say(asking).finally(() => (isOver = true));
        await expect.poll(() => isOver || shown().includes("Sign in"), WAIT).toBe(true);
        expect(shown()).toContain("Sign in to notes");
        await Promise.all([chat.stop(), first]);
        expect(await say(reply)).toBe("Done.");
      };
      await replyToLink("Hello", "Why do I need this?");
      await replyToLink("OK, let me sign in.", "Decline");
      expect(await say("Hello again")).toBe("Done.");
    },
    async inAnMcpClient() {
      const actions = ["cancel", "decline"];
      const elicit = () => ({ action: actions.shift() });
      const { ask } = await mcpClient(defer, "1.x", { url: web.url, user: "fay", elicit, modes: { url: {} } });
      const conversation = newId();
      for (const message of ["Closes the link", "Declines it"]) await ask({ message, conversation });
      expect(actions).toEqual([]);
    },
    async inAgUi() {
      const url = `${web.url}/agents/agent/ag-ui`;
      const agent = new HttpAgent({ url, threadId: newId(), headers: { "x-user": "cat" } });
      const run = async (asked?: { id: string }, payload?: unknown) => {
        const events: any[] = [];
        const resume = asked && [{ interruptId: asked.id, status: "resolved" as const, payload }];
        await agent.runAgent({ resume }, { onEvent: ({ event }) => void events.push(event) });
        const end = events.at(-1);
        return end.outcome?.interrupts?.[0] ?? end.outcome ?? end;
      };
      agent.addMessage({ id: randomUUID(), role: "user", content: calls(["book", { job: "ag-ui" }]) });
      const consent = await run();
      expect(consent).toMatchObject({ reason: "confirmation", message: expect.stringContaining(consent.metadata.url) });
      expect(await run(consent)).toEqual(consent);
      await signIn(consent.metadata.url, "cat");
      const form = await run(consent);
      expect(form).toMatchObject({ reason: "input_required", responseSchema: FORM });
      const link = await run(form, { seat: "aisle", bags: 2 });
      expect(link.message).toContain("https://pay.example/1");
      expect([await run(link, true), statesOf("ag-ui")]).toEqual([{ type: "success" }, ROUNDS]);
    },
    async whenTheGrantEndsMidway() {
      const chat = newChat({ actor: { id: "dan" } });
      const turn = await chat.send(calls(["book", { job: "dan" }], ["render", { job: "dan" }]));
      await signIn((await requestIn(turn)).url, "dan");
      const [job, seat] = [await modern.job("dan"), await requestIn(turn, 1)];
      revoke("dan");
      await chat.resolve(seat.id, { seat: "aisle", bags: 2 });
      const again = await Promise.all([2, 3].map((index) => requestIn(turn, index)));
      expect(again.map(({ kind, tool }) => `${kind} ${tool}`).sort()).toEqual(["consent book", "consent render"]);
      if (TEST_ALL) {
        const handle = temporal.workflow.getHandle(chat.workflowId);
        const { runId } = await handle.describe();
        for (let pings = 0; pings < 60; pings++) await handle.signal("ping");
        await expect.poll(async () => (await handle.describe()).runId, WAIT).not.toBe(runId);
      }
      await job.finish("Rendered.");
      await signIn(again[0]!.url, "dan");
      await chat.resolve((await requestIn(turn, 4)).id, true);
      expect((await turn.answer()).calls).toMatchObject([{ status: "ok" }, { status: "ok" }]);
      expect([statesOf("dan"), modern.starts("dan")]).toEqual([ROUNDS, 1]);
    },
    async whenTheUserWillNotSignInAgain() {
      if (!TEST_ALL) return;
      const chat = newChat({ actor: { id: "eve" } });
      const turn = await chat.send(calls(["render", { job: "eve" }]));
      await signIn((await requestIn(turn)).url, "eve");
      await modern.job("eve");
      revoke("eve");
      await chat.deny((await requestIn(turn, 1)).id, { by: "eve" });
      expect([(await next(chat, "call_finished")).status, modern.starts("eve")]).toEqual(["unknown", 1]);
    },
  };
  await Promise.all(Object.values(cases).map((run) => run()));
  expect(web.errors).toEqual([]);
});

const TEXT = { type: "string" };

test.for<[fields: object, message: string, result: object | string]>([
  [{ note: TEXT }, "Call at 9:30; ring twice", { note: "Call at 9:30; ring twice" }],
  [{ note: TEXT }, "Note: yes", { note: "yes" }],
  [{ note: TEXT }, "Decline.", "denied"],
  [{ sure: { type: "boolean" } }, "no", { sure: false }],
  [{ a: TEXT, n: { type: "integer" } }, "a: x; y\nN: 2", { a: "x; y", n: 2 }],
  [{ a: TEXT, n: { type: "integer" } }, "a: x; n:", { a: "x" }],
  [{ a: TEXT, b: TEXT }, "What is this?", "problem"],
  [{}, "yes", {}],
  [{}, "yes, but not today", "problem"],
])("the form %j reads the message %j", ([properties, message, result]) => {
  const input = { server: "s", message: "?", mode: "form", schema: { properties } } as never;
  const answer = answerInWords({ kind: "elicitation", input }, message);
  expect("problem" in answer ? "problem" : "result" in answer ? answer.result : answer.verdict).toEqual(result);
});
