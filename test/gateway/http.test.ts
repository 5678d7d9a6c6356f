import { defineTool, RetryableError } from "outlast";
import { expect } from "vitest";
import { z } from "zod";
import { newKey } from "../mcp/support.ts";
import { gate, shownTexts } from "../support/events.ts";
import { test } from "../support/harness.ts";
import { at, newId, serveGateway } from "./support.ts";

const refund = defineTool({
  description: "Refund an order.",
  input: z.object({ amount: z.number() }),
  effect: "once",
  needsApproval: true,
  retry: { delay: "10ms" },
  run({ amount }, { attempt }) {
    if (attempt === 1) throw new RetryableError("The bank is busy.");
    return { refunded: amount };
  },
});

test("a message sent twice is one turn, whose call is approved, followed, listed and read back", async ({
  world,
  defer,
}) => {
  const [trip, long] = [newId(), newId()];
  const { addClient, addWorker, mock, histories, temporal } = await world({
    model: [{ calls: [{ tool: "refund", input: { amount: 5 } }] }, "Refunded."],
  });
  // That also turns search attributes off, so the list has only an encrypted memo to go by.
  const sealed = { keys: newKey(), encrypt: true };
  await addWorker(
    { config: { rolloverEvents: 40 }, agent: { tools: { refund } }, modelOptions: { price: { input: 3, output: 15 } } },
    sealed,
  );
  const client = await addClient(sealed);
  const web = await serveGateway(defer, { client, temporalUi: "http://localhost:8233/namespaces/default" });
  expect((await web.get("/me")).body).toMatchObject({ id: "local", temporalUi: expect.stringContaining("8233") });
  expect((await web.get("/agents")).body).toEqual({ agents: [{ name: "agent" }] });
  expect((await web.get(at(trip))).status).toBe(404);

  const stream = await web.follow(at(trip, "/events"));
  const sent = await web.post(at(trip, "/messages"), { text: "Refund me." }, { "idempotency-key": "m1" });
  expect(sent.body).toMatchObject({ agent: "agent", id: trip, messageId: "m1" });
  expect((await web.post(at(trip, "/messages"), { text: "Refund me.", messageId: "m1" })).body).toEqual(sent.body);

  const { request } = await stream.until("request_opened");
  expect(request).toMatchObject({ tool: "refund", input: { amount: 5 }, verdicts: ["approved", "denied"] });
  expect((await web.get(at(trip))).body.requests).toEqual([request]);
  const answer = () => web.post(at(trip, `/requests/${request.id}`), { verdict: "approved", input: { amount: 4 } });
  expect((await answer()).body).toEqual({ ok: true });
  expect((await answer()).body.error.code).toBe("not_found");
  expect(await stream.until("call_finished")).toMatchObject({
    result: { refunded: 4 },
    failures: [{ attempt: 1, error: "The bank is busy." }],
  });
  expect((await stream.until("turn_ended")).usage.cost).toBeGreaterThan(0);
  expect(mock.requests).toHaveLength(2);

  const first = (await web.get(at(trip, "?limit=3"))).body;
  const rest = (await web.get(at(trip, `?after=${first.cursor}`))).body;
  expect([first.more, rest.more, rest.cursor]).toEqual([true, false, stream.lastId]);
  expect([...first.events, ...rest.events]).toEqual(stream.seen.filter(({ cursor }) => cursor));
  await expect
    .poll(async () => (await web.get("/conversations")).body.conversations)
    .toMatchObject([{ agent: "agent", id: trip, title: "Refund me.", turns: 1, workflowId: sent.body.workflowId }]);

  mock.play(() => "Done.");
  const listed = async () =>
    (await web.get("/conversations?agent=agent")).body.conversations.map(({ title }: any) => title);
  await web.post(at(long, "/messages"), { text: `  A\nlong ${"word ".repeat(50)}`, messageId: "m" });
  await web.get(at(long, "/messages/m"));
  await expect.poll(listed).toEqual([expect.stringMatching(/^A long word.{68}…$/), "Refund me."]);
  // Enough turns for a rollover, which the title must outlast.
  for (let i = 0; i < 3; i++) await web.post(at(trip, "/messages"), { text: "Again.", messageId: `again${i}` });
  await web.get(at(trip, "/messages/again2"));
  await expect.poll(listed).toEqual(["Refund me.", expect.any(String)]);
  expect((await histories(sent.body)).length).toBeGreaterThan(1);
  const { workflowExecutionInfo: stored } = await temporal.workflowService.describeWorkflowExecution({
    namespace: "default",
    execution: { workflowId: sent.body.workflowId },
  });
  expect(String(stored!.memo!.fields!.outlastTitle!.metadata!.encoding)).toBe("binary/encrypted");
  expect(stored!.searchAttributes?.indexedFields ?? {}).not.toHaveProperty("OutlastStatus");
  expect(web.errors).toEqual([]);
});

test("a reader who resumes at another gateway in the middle of a reply has the text once", async ({ start, defer }) => {
  const count = newId();
  const [second, third] = [gate(), gate()];
  async function* stream() {
    yield "One, ";
    await second.opened;
    yield "two, ";
    await third.opened;
    yield "three.";
  }
  const { client, addClient } = await start({ model: [{ stream: stream() }] });
  const old = await serveGateway(defer, { client });
  await old.post(at(count, "/messages"), { text: "Count." });
  const before = await old.follow(at(count, "/events"));
  await before.until("text_delta");
  old.gateway.close();
  expect(await before.until("end")).toMatchObject({ code: "unavailable" });
  second.open();

  const web = await serveGateway(defer, { client: await addClient() });
  // EventSource keeps its first URL, so the header must go before a stale `after`.
  const resumed = await web.follow(at(count, "/events?after=1.0.0"), { "last-event-id": before.lastId });
  const page = (await web.get(at(count))).body;
  const reloaded = await web.follow(at(count, `/events?after=${page.cursor}`));
  await Promise.all([resumed.until("text_delta"), reloaded.until("text_delta")]);
  third.open();
  await Promise.all([resumed.until("turn_ended"), reloaded.until("turn_ended")]);

  for (const events of [
    [...before.seen, ...resumed.seen],
    [...page.events, ...reloaded.seen],
  ]) {
    expect(shownTexts(events)).toEqual(["One, two, three."]);
    expect(events.filter(({ cursor }) => cursor).map(({ type }) => type)).toEqual([
      "turn_started",
      "model_replied",
      "turn_ended",
    ]);
  }
  expect(resumed.seen.at(-1).error).toBeUndefined();
});

test("a cancel ahead of the first message holds, and lists no empty conversation", async ({ start, defer }) => {
  const { client, mock } = await start();
  const web = await serveGateway(defer, { client });
  const id = newId();
  expect((await web.post(at(id, "/cancel"), { messageId: "m1" })).status).toBe(200);
  await expect.poll(() => client.list()).toHaveLength(1);
  expect((await web.get("/conversations")).body.conversations).toEqual([]);

  await web.post(at(id, "/messages"), { text: "Pay.", messageId: "m1" });
  expect((await web.get(at(id, "/messages/m1"))).body.error).toMatchObject({ reason: "cancelled" });
  await expect
    .poll(async () => (await web.get("/conversations")).body.conversations)
    .toMatchObject([{ title: "Pay." }]);
  expect(mock.requests).toEqual([]);
});
