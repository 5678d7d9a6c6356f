import { defineTool } from "outlast";
import { expect } from "vitest";
import { next } from "../../support/events.ts";
import { record } from "../recorder.ts";
import { obedient, tool } from "../tools.ts";

const locate = defineTool({ ...tool, retry: undefined, effect: "read", browser: true });

record("browser", { agent: { tools: { locate } }, model: obedient }, async ({ chat }) => {
  const turn = await chat.send("Call locate");
  const { request } = await next(turn, "request_opened");
  await chat.resolve(request.id, "Oslo");
  expect([request.kind, (await turn.answer()).calls]).toMatchObject(["browser", [{ status: "ok" }]]);
  await chat.end();
  return [chat];
});

const sign = defineTool({ ...tool, retry: undefined, effect: "once", browser: true });

record("browser-taken", { agent: { tools: { sign } }, model: obedient }, async ({ chat }) => {
  const turn = await chat.send("Call sign");
  const { request } = await next(turn, "request_opened");
  expect([await chat.take(request.id, "a"), await chat.take(request.id, "b")]).toEqual([true, false]);
  await chat.resolve(request.id, "Signed");
  await turn.answer();
  await chat.end();
  return [chat];
});
