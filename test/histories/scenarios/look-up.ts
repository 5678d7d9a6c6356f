import { expect } from "vitest";
import { next } from "../../support/events.ts";
import { record } from "../recorder.ts";
import { obedient, tools } from "../tools.ts";

record("look-up", { agent: { tools: { lost: tools.lost } }, model: obedient }, async ({ chat }) => {
  const turn = await chat.send("Call lost");
  const { request } = await next(turn, "request_opened");
  expect(request).toMatchObject({ kind: "unknown", startedAt: expect.any(String), idempotencyKey: expect.any(String) });
  await chat.settle(request.id, { by: "operator", happened: true });
  await turn.answer();
  await chat.end();
  return [chat];
});
