// A host's model calls `ask` with no id, gets no result, and calls again.
import { askUserTool } from "outlast";
import { expect } from "vitest";
import { call, obedient, order, plan, refundTool } from "../calls/support.ts";
import { type Defer, test } from "../support/harness.ts";
import { TEST_ALL } from "../support/long.ts";
import { newId, serveGateway } from "./support.ts";
import { type MCP_CLIENTS, mcpClient, POLICY } from "./task-support.ts";

type Kind = (typeof MCP_CLIENTS)[number];
const WAIT = { timeout: 30_000 };

/** A refund that runs until its order is released. */
function heldRefunds() {
  const [waiting, released] = [[] as { id: string; go(value: string): void }[], new Set<string>()];
  const { tool, runs } = refundTool({
    timeout: "2m",
    run: ({ order_id: id }) => (released.has(id) ? "Paid." : new Promise((go) => waiting.push({ id, go }))),
  });
  return {
    tool,
    count: (id: string) => runs.filter(({ order_id }) => order_id === id).length,
    release(id: string) {
      released.add(id);
      for (const each of waiting) if (each.id === id) each.go("Paid.");
    },
  };
}

const refundOf = (id: string) => plan(call("refund", order(1, id)), "Refunded.");

async function callerOf(defer: Defer, kind: Kind, at: { url: string; user: string }) {
  const { ask, client } = await mcpClient(defer, kind, at);
  /** Resolves once the gateway follows the turn. `giveUp` does what the client does at its timeout. */
  const begin = async (args: object) => {
    const stop = new AbortController();
    let result!: Promise<any>;
    await new Promise((onprogress, reject) => {
      result = ask(args, { signal: stop.signal, onprogress });
      result.then(onprogress, reject);
    });
    return { result, giveUp: () => Promise.resolve(stop.abort()).then(() => client.listTools()) };
  };
  return { ask, begin };
}

test("an ask with no id joins the turn whose result its caller never got, and no other", async ({ start, defer }) => {
  const { tool, count, release } = heldRefunds();
  const { client } = await start({ agent: { tools: { refund: tool, ask: askUserTool() } }, model: obedient });
  const one = await serveGateway(defer, { client, ...POLICY });
  const other = await serveGateway(defer, { client, ...POLICY });

  const afterItsEnd = async (kind: Kind, conversation?: string) => {
    const [user, id] = [newId(), newId()];
    const { ask, begin } = await callerOf(defer, kind, { url: one.url, user });
    const args = { message: refundOf(id), conversation };
    await (await begin(args)).giveUp();
    release(id);
    const own = async () => (await client.list({ actor: user })).map(({ status, turns }) => [status, turns]);
    await expect.poll(own, WAIT).toEqual([["idle", 1]]);
    const { content } = await ask(args);
    expect([content[0].text, count(id)]).toEqual(["Refunded.", 1]);
    expect(content[1].text).toContain("earlier call");
    await ask(args);
    expect(count(id)).toBe(2);
  };

  const atAnotherGateway = async (conversation?: string) => {
    const [user, id] = [newId(), newId()];
    const args = { message: refundOf(id), conversation };
    await (await (await callerOf(defer, "2.x in 2026", { url: one.url, user })).begin(args)).giveUp();
    await expect.poll(() => client.list({ actor: user, status: "running" }), WAIT).toHaveLength(1);
    const own = await callerOf(defer, "2.x in 2026", { url: other.url, user });
    const stranger = await callerOf(defer, "1.x", { url: one.url, user: newId() });
    const calls = await Promise.all([own.begin(args), stranger.begin(args)]);
    release(id);
    const [mine, theirs] = await Promise.all(calls.map(async ({ result }) => (await result).structuredContent));
    expect([mine.text, count(id), mine.messageId === theirs.messageId]).toEqual(["Refunded.", 2, false]);
    await own.ask(args);
    expect(count(id)).toBe(3);
  };

  const onPurpose = async () => {
    const [{ ask }, id] = [await callerOf(defer, "1.x", { url: one.url, user: newId() }), newId()];
    const both = [1, 2].map(() => ask({ message: refundOf(id) }));
    await expect.poll(() => count(id), WAIT).toBe(2);
    release(id);
    await Promise.all(both);
    // A message answers an open question, even in the words that began the turn.
    const message = plan(call("ask", { question: "Which?" }));
    const { conversation } = (await ask({ message })).structuredContent;
    expect((await ask({ message })).structuredContent.conversation).not.toBe(conversation);
    const again = await ask({ message, conversation });
    expect(again.content[1].text).not.toContain("earlier call");
  };

  await Promise.all([
    afterItsEnd("1.x"),
    afterItsEnd("2.x in 2026", newId()),
    atAnotherGateway(),
    atAnotherGateway(newId()),
    onPurpose(),
  ]);
  expect([...one.errors, ...other.errors]).toEqual([]);
});

test.runIf(TEST_ALL)(
  "an ask with no id gets its ids before the client's timeout",
  { timeout: 120_000 },
  async ({ start, defer }) => {
    const { tool, count, release } = heldRefunds();
    const { client } = await start({ agent: { tools: { refund: tool } }, model: obedient });
    const { url, errors } = await serveGateway(defer, { client, ...POLICY });
    const slowly = async (kind: Kind) => {
      const [user, id] = [newId(), newId()];
      const { ask } = await mcpClient(defer, kind, { url, user });
      const message = refundOf(id);
      const { status, conversation, messageId } = (await ask({ message })).structuredContent;
      release(id);
      await expect.poll(() => client.list({ actor: user, status: "idle" }), WAIT).toHaveLength(1);
      const ids = kind === "1.x" ? { conversation, messageId } : {};
      const { text } = (await ask({ message, ...ids })).structuredContent;
      expect([status, text, count(id)]).toEqual(["working", "Refunded.", 1]);
    };
    await Promise.all([slowly("1.x"), slowly("2.x in 2026")]);
    expect(errors).toEqual([]);
  },
);
