import { agentTool, defineTool } from "outlast";
import { expect } from "vitest";
import { z } from "zod";
import { next } from "../support/events.ts";
import { test } from "../support/harness.ts";

const sign = defineTool({ description: "Sign.", input: z.object({}), effect: "once" });

test("a person called Outlast who denies an outside result is not taken for Outlast itself", async ({ start }) => {
  const { chat, mock } = await start({
    agent: { tools: { sign, clerk: agentTool("agent") } },
    model: ({ text, step }) => {
      if (step > 0) return "Done.";
      return {
        calls: [text === "Delegate" ? { tool: "clerk", input: { task: "Sign" } } : { tool: "sign", input: {} }],
      };
    },
  });
  for (const message of ["Sign it", "Delegate"]) {
    const turn = await chat.send(message);
    await chat.deny((await next(turn, "request_opened")).request.id, { by: "Outlast", reason: "No pen" });
    await turn.answer();
  }

  const denied = { error: "failed", message: "Outlast did not do it: No pen" };
  const [, own, , , subAgents] = mock.requests.map(({ results }) => results.at(-1)?.content);
  expect([own, subAgents]).toMatchObject([denied, denied]);
});
