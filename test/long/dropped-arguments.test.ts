import { agentTool, defineTool } from "outlast";
import { expect } from "vitest";
import { z } from "zod";
import { next } from "../support/events.ts";
import { test } from "../support/harness.ts";

test("the model is told of an argument that was dropped from a call that runs elsewhere", async ({ world }) => {
  const common = { description: "Do it.", input: z.object({ task: z.string() }), effect: "once" } as const;
  const names = ["slow", "helper", "outside"];
  const calls = names.map((tool) => ({ tool, input: { task: "Work", [`${tool}_extra`]: true } }));
  const { chat, mock, model, addWorker } = await world({
    model: ({ text, step }) => (text === "Go" && step === 0 ? { calls } : "Done."),
  });
  const tools = {
    slow: defineTool({ ...common, background: { after: "1m" }, run: () => "Did it." }),
    helper: agentTool({ model: model() }, { description: "Help." }),
    outside: defineTool(common),
  };
  await addWorker({ agent: { tools } });
  const turn = await chat.send("Go");
  await chat.resolve((await next(turn, "request_opened")).request.id, "Did it.", { by: "dana" });
  await turn.answer();

  const told = JSON.stringify(mock.requests.at(-1)!.body).match(/\w+(?=_extra: dropped)/g);
  expect(told).toEqual(names);
});
