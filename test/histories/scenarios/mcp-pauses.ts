import { expect } from "vitest";
import { asking, startModernServer } from "../../mcp/asking-servers.ts";
import { calls, obedient, said, startServer } from "../../mcp/support.ts";
import { next } from "../../support/events.ts";
import { record } from "../recorder.ts";

record("mcp-pauses", { model: obedient }, async (stage) => {
  const { chat } = stage;
  const cleanUps: (() => unknown)[] = [];
  const modern = await startModernServer((cleanUp) => cleanUps.push(cleanUp));
  const legacy = await startServer((cleanUp) => cleanUps.push(cleanUp), {
    held: { run: async (_, { server }) => said((await server.elicitInput(asking("Held?").params)).action) },
  });
  await stage.worker.shutdown();
  await stage.addWorker({ agent: { mcp: { modern: { url: modern.url }, legacy: { url: legacy.url } } } });
  const answer = async (message: string) => {
    const { request } = await next(chat, "request_opened", ({ request }) => (request.input as any).message === message);
    await chat.resolve(request.id, { seat: "aisle" });
  };

  const turn = await chat.send(calls(["book", { job: "a" }], "held", ["render", { job: "a" }]));
  const job = await modern.job("a");
  await Promise.all([job.ask("Task?"), ...["Seat?", "Pay", "Held?", "Task?"].map(answer)]);
  await job.finish("Rendered.");
  expect((await turn.answer()).calls.map(({ status }) => status)).toEqual(["ok", "ok", "ok"]);

  await chat.send(calls(["render", { job: "b" }]));
  await modern.job("b");
  await chat.cancel();
  await next(chat, "call_finished", ({ status }) => status === "cancelled");
  await chat.end();
  for (const cleanUp of cleanUps) await cleanUp();
  return [chat];
});
