// Messages that come by signal or from a tenant, and cancels that come before their message.

import { expect } from "vitest";
import { DEEP_MESSAGE } from "../../limits/deep.ts";
import { next, turnError } from "../../support/events.ts";
import { record } from "../recorder.ts";
import { obedient, tools } from "../tools.ts";

const setup = { agent: { tools: { look: tools.look } }, config: { rolloverEvents: 60 } };

// A cancel starts the conversation. A refusal and another early cancel are carried through a rollover.
record(
  "signalled",
  { ...setup, model: obedient },
  async ({ chat, client, temporal, worker, addClient, addWorker, histories }) => {
    await chat.turn("first").cancel();
    await chat.transcript();
    const titled = client.conversationOf(chat.workflowId, { title: "Trip" });
    expect((await turnError(titled.ask("Never mind", { messageId: "first" }))).reason).toBe("cancelled");
    await worker.shutdown();

    const hasty = await addClient({ timeout: "6s" });
    const own = hasty.conversationOf(chat.workflowId);
    const kept = await own.send("Call look", { messageId: "kept" });
    await (await own.send("Never mind")).cancel();
    await own.send("Urgent", { whenBusy: "interrupt" });
    const stranger = hasty.conversationOf(chat.workflowId, { actor: { id: "bob" } });
    // The client would refuse this itself, and the conversation would have nothing to carry.
    const message = { id: "kept", text: "Mine", actor: { id: "bob" }, whenBusy: "queue" };
    await temporal.workflow.getHandle(chat.workflowId).signal("send", message);
    const refused = stranger.turn("kept");
    await Promise.all([refused.cancel(), own.turn("later").cancel()]);
    await addWorker(setup);
    await kept.answer();
    await expect.poll(async () => (await histories()).length).toBeGreaterThan(1);

    await expect(refused.answer()).rejects.toMatchObject({ code: "wrong_actor" });
    expect((await turnError(chat.ask("Never mind", { messageId: "later" }))).reason).toBe("cancelled");
    await chat.end();
  },
);

// All of it waits for the conversation's first workflow task.
record("signalled-first", { model: obedient }, async ({ chat, worker, temporal, addClient, addWorker }) => {
  await worker.shutdown();
  const own = (await addClient({ timeout: "6s" })).conversationOf(chat.workflowId);
  const kept = await own.send("Call look");
  await (await own.send("Never mind")).cancel();
  await temporal.workflow.getHandle(chat.workflowId).signal("end");
  const late = await own.send("Too late");
  await addWorker({ agent: setup.agent });
  await kept.answer();
  await expect(late.answer()).rejects.toMatchObject({ code: "ended" });
  await chat.end();
});

record("tenants", { model: obedient }, async ({ client, newChat }) => {
  const { workflowId, ask } = newChat({ actor: { id: "ann", issuer: "https://issuer.example/" } });
  await ask("Call look");
  const chat = client.conversationOf(workflowId, { actor: { id: "ann", tenant: "acme" } });
  await chat.adopt();
  await next(await chat.send("Call refund"), "request_opened");
  return [chat];
});

record("signalled-too-deep", { model: obedient }, async ({ chat, temporal }) => {
  await chat.ask("Hello");
  for (const name of ["send", "late"]) await temporal.workflow.getHandle(chat.workflowId).signal(name, DEEP_MESSAGE);
  await expect(chat.turn("deep").answer()).rejects.toMatchObject({ code: "invalid_input" });
  await chat.end();
});

// One task has the same message as a signal and as an update.
record("signalled-beside-update", {}, async ({ chat, worker, addClient, addWorker, histories }) => {
  await chat.ask("One");
  await worker.shutdown();
  const turn = await (await addClient({ timeout: "3s" })).conversationOf(chat.workflowId).send("Two");
  await addWorker();
  await turn.answer();
  const events = (await histories())[0]!.events!;
  const accepted = events.findLastIndex((event) => event.workflowExecutionUpdateAcceptedEventAttributes);
  expect(accepted).toBeGreaterThan(events.findIndex((event) => event.workflowExecutionSignaledEventAttributes));
  expect(events[accepted + 1]!.workflowExecutionUpdateCompletedEventAttributes).toBeTruthy();
  await chat.end();
  return undefined;
});
