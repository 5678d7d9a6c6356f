import { expect, test } from "vitest";
import { recordOf } from "../../telemetry/log-lines.ts";

test("the line for a task that could not be read holds neither the task nor its token", () => {
  const meta = { workflowId: "agent/c1", task: '{"input":"SECRET"}', taskEncoded: "SECRET", taskToken: "SECRET" };
  const record = recordOf({ level: "ERROR", message: "Unreadable.", meta }, true);
  expect(record).toEqual({
    time: expect.any(String),
    level: "ERROR",
    message: "Unreadable.",
    conversation: "agent/c1",
  });
});
