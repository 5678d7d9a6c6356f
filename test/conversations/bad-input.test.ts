import { attachment, bedrock, defineAgent, defineConfig, defineTool } from "outlast";
import { connect } from "outlast/client";
import { createWorker } from "outlast/worker";
import { describe, expect } from "vitest";
import { z } from "zod";
import { collect, turnError } from "../support/events.ts";
import { CLAUDE, test } from "../support/harness.ts";
import { taskFailures } from "../support/history.ts";
import { networkTo } from "../support/network.ts";
import { freePorts } from "../support/service.ts";

const refused = (code: string, text: string) => ({
  name: "ConversationError",
  code,
  message: expect.stringContaining(text),
});

describe.concurrent("bad input", () => {
  test("to the client is refused by name, and starts nothing", async ({ start }) => {
    const { client, chat } = await start();
    const png = { mediaType: "image/png", name: "cat.png" } as const;
    const cases: [() => unknown, string][] = [
      [() => chat.send(" \n"), "empty"],
      [() => chat.send(undefined as any), "is a string"],
      [() => chat.send("x".repeat(3_000_000)), "the limit is 256 KB"],
      [() => chat.send("Hi", { whenBusy: "later" as any }), "whenBusy"],
      [() => chat.send("Hi", { messageID: "m" } as any), "The options are: messageId"],
      [() => chat.send("Hi", { messageId: "" }), "messageId"],
      [() => chat.send("Hi", { attachments: [attachment({ ...png, data: Buffer.from("text") })] }), "not a png"],
      [
        () => chat.send("Hi", { attachments: [attachment({ mediaType: "text/plain", data: Buffer.alloc(1e6, 97) })] }),
        "OUTLAST_STORAGE",
      ],
      [() => chat.transcript({ after: "nonsense" }), "cursor"],
      [() => collect(chat.events({ after: "nonsense" })), "cursor"],
      [() => chat.approve("req_1", {} as any), "approve.by"],
      [() => client.conversation("a/b", "c"), "agent's name"],
      [() => client.conversation("agent", "x".repeat(201)), "200 characters"],
      [() => client.conversation("agent", "c", { actor: { name: "Ann" } as any }), "actor.id"],
      [() => client.conversation("a".repeat(64), "x".repeat(200)), "254 characters together"],
      [() => client.conversationOf("agent"), "<agent>/<id>"],
    ];
    for (const [attempt, text] of cases) {
      await expect(Promise.resolve().then(attempt)).rejects.toMatchObject(refused("invalid_input", text));
    }

    for (const read of [chat.transcript(), chat.turn("m1").answer(), chat.end(), chat.deny("req_1", { by: "ann" })].map(
      (each) => each.catch((error) => error),
    )) {
      expect(await read).toMatchObject(refused("not_found", "no message yet"));
    }
    await chat.ask("Hi");
    await expect(chat.turn("never-sent").answer()).rejects.toMatchObject(refused("not_found", "never-sent"));
    await expect(chat.transcript({ after: "1.999.0" })).rejects.toMatchObject(refused("invalid_input", "past the end"));
    await expect(collect(chat.events({ after: "1.999.0" }))).rejects.toMatchObject(
      refused("invalid_input", "past the end"),
    );
  });

  test("that bypasses the client does not wedge the conversation", async ({ start }) => {
    const { chat, temporal, mock, histories } = await start();
    await chat.ask("Hi");
    const before = await chat.transcript();
    const handle = temporal.workflow.getHandle(chat.workflowId);
    const actor = { id: "anonymous" };
    const file = { mediaType: "image/png", bytes: 1 };
    for (const message of [null, 7, { id: "m", text: 7, actor }, { id: "m", text: "Hi", actor, attachments: [file] }]) {
      for (const [update, form] of Object.entries({ send: "A message is {", decide: "A decision is {" })) {
        await expect(handle.executeUpdate(update, { args: [message] })).rejects.toMatchObject({
          cause: { type: "invalid_input", message: expect.stringContaining(form) },
        });
      }
      for (const signal of ["send", "cancel", "late", "nonsense"]) await handle.signal(signal, message);
    }
    expect(await chat.transcript()).toEqual(before);
    expect((await chat.ask("Still there?")).text).toBe("Done.");
    expect(mock.requests.map(({ text }) => text)).toEqual(["Hi", "Still there?"]);
    expect(taskFailures(await histories())).toEqual([]);
  });

  test("names an unknown agent, and the real ones", async ({ start }) => {
    const { client, chat } = await start();
    const error = await turnError(client.conversationOf(`agnet/${chat.workflowId}`).ask("Hi"));
    expect(error).toMatchObject({ reason: "unknown_agent", message: expect.stringMatching(/"agnet".*has: agent/) });
  });

  test("says once, for all the sends that wait behind the first, that Temporal is away", async ({ world, defer }) => {
    const { chat, addClient, settings } = await world();
    const line = await networkTo(settings.address, defer);
    const client = await addClient({ address: line.address, timeout: "1s" });
    line.cut();
    const sends = ["One", "Two", "Three"].map((text) => client.conversationOf(chat.workflowId).send(text));
    const [run, first, ...rest] = await Promise.all(
      [client.run("agent", "Hi"), ...sends].map((each) => each.catch((error) => error)),
    );

    expect(run.message).toMatch(/Running it again with id "[0-9a-f-]{36}" is safe/);
    expect(first).toMatchObject({ ...refused("unconfirmed", "Cannot reach Temporal"), messageId: expect.any(String) });
    expect(rest).toEqual([first.cause, first.cause]);
  });

  test("says where Temporal was looked for, and which namespace is missing", async ({ world }) => {
    const { settings, model } = await world();
    const address = `127.0.0.1:${(await freePorts(1))[0]}`;
    const config = defineConfig({ agents: { agent: { model: model() } } });
    for (const open of [connect, (own: object) => createWorker({ ...own, config })]) {
      await expect(open({ address })).rejects.toThrow(`Cannot reach Temporal at ${address}. Start one`);
      await expect(open({ ...settings, namespace: "nowhere" })).rejects.toThrow('no namespace "nowhere"');
    }
  });

  test("in a config is listed under its path", () => {
    const tool = defineTool({ description: "Pay.", input: z.object({}), effect: "once", run: () => 1 });
    const agent = defineAgent({
      model: bedrock(CLAUDE),
      timeZone: "Tokyo",
      limits: { step: 3 } as any,
      tools: { pay: { ...tool, effect: undefined as any, timeout: 5 as any }, refund: { ...tool, cache: "5m" } },
    });
    const mistakes = () => defineConfig({ agents: { agent } });
    for (const mistake of [
      /agent\.timeZone: expected an IANA/,
      /limits: unknown option "step". The options are: steps/,
      /pay\.effect: expected "read"/,
      /pay\.timeout: expected a duration with a unit/,
      /refund\.cache: only a tool with effect "read"/,
    ]) {
      expect(mistakes).toThrow(mistake);
    }
  });
});
