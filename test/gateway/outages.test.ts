import { expect } from "vitest";
import { call, refundTool } from "../calls/support.ts";
import { test } from "../support/harness.ts";
import { at, newId, serveGateway } from "./support.ts";

/** The bearer is the user's id. */
const auth = (request: Request) => ({ id: request.headers.get("authorization")?.slice("Bearer ".length) ?? "" });

test("a user hears of an outage without its cause, keeps a stopped reply, and alone can retry", async ({
  start,
  defer,
}) => {
  async function* endless() {
    yield "Half";
    await new Promise(() => {});
  }
  const { client, mock } = await start({
    model: [
      { fault: { status: 503, message: "Rack 7 is down." } },
      { fault: "denied" },
      "Back.",
      { stream: endless() },
    ],
  });
  const web = await serveGateway(defer, { client, auth, isOperator: () => true });
  const [owner, other, id] = [web.as("ann"), web.as("bob"), newId()];
  await owner.post(at(id, "/messages"), { text: "One.", messageId: "m1" });
  const stream = await owner.follow(at(id, "/events"));
  const waiting = await stream.until("model_retrying");
  expect(waiting).toMatchObject({ step: 1, attempt: 1, retryAt: expect.any(String) });
  expect(JSON.stringify(waiting)).not.toMatch(/Rack|claude/);
  await stream.until("turn_ended");

  expect((await other.post(at(id, "/retry"), { messageId: "m1" })).status).toBe(404);
  expect(mock.requests).toHaveLength(2);
  const twice = await Promise.all([1, 2].map(() => owner.post(at(id, "/retry"), { messageId: "m1" })));
  expect(twice.map(({ body }) => body)).toEqual([{ ok: true }, { ok: true }]);
  await stream.until("turn_retried");
  expect((await owner.get(at(id, "/messages/m1"))).body).toMatchObject({ ended: true, text: "Back." });

  await owner.post(at(id, "/messages"), { text: "Two.", messageId: "m2" });
  await stream.until("text_delta", ({ turn }) => turn === "m2");
  await owner.post(at(id, "/cancel"), { messageId: "m2" });
  const stopped = { text: "Half", cut: true, usage: { estimated: true } };
  expect(await stream.until("model_replied")).toMatchObject(stopped);
  expect((await owner.get(at(id, "/messages/m2"))).body).toMatchObject(stopped);
  const refused = await owner.post(at(id, "/retry"), { messageId: "m2" });
  expect([refused.status, refused.body.error.code]).toEqual([409, "not_retryable"]);
  await stream.close();
});

test("an operator settles an unknown outcome whose conversation Temporal has dropped", async ({ start, defer }) => {
  const { tool } = refundTool({ run: () => Promise.reject(new Error("Lost.")) });
  const { client, chat, temporal } = await start({
    agent: { tools: { refund: tool } },
    model: [{ calls: [call("refund")] }, "Unsure."],
  });
  const web = (await serveGateway(defer, { client, auth, isOperator: () => true })).as("olga");
  await chat.ask("Refund.");
  await chat.end();
  const { workflowId } = chat;
  await temporal.workflowService.deleteWorkflowExecution({ namespace: "default", workflowExecution: { workflowId } });
  await expect.poll(() => chat.owner().catch(({ code }) => code)).toBe("not_found");
  await expect.poll(() => chat.unsettled()).toHaveLength(1);
  const [{ request }] = (await web.get("/requests")).body.requests;
  const path = `/requests/${request.id}?${new URLSearchParams({ workflowId })}`;
  expect((await web.post(path, { verdict: "settled", happened: true })).body).toEqual({ ok: true });
  await expect.poll(() => chat.unsettled()).toEqual([]);
});
