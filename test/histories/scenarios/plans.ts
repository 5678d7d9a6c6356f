// Turns whose model a function chooses, and whose endings reach onTurnEnd.
import { expect, vi } from "vitest";
import { next, turnError } from "../../support/events.ts";
import { CLAUDE } from "../../support/harness.ts";
import { record } from "../recorder.ts";
import { fail, obedient, tools } from "../tools.ts";

const keys: string[] = [];
const onTurnEnd = ({ idempotencyKey }: { idempotencyKey: string }) => keys.push(idempotencyKey);
const instructions = ({ message }: { message: string }) => (message === "Fail" ? fail(new Error("Down")) : "Help.");

record(
  "plans",
  { agent: { instructions, onTurnEnd }, model: obedient },
  async ({ chat, worker, addWorker, model, temporal, histories }) => {
    await turnError(chat.ask("Fail"));
    const turn = await chat.send("Call refund");
    const { request } = await next(turn, "request_opened");
    await worker.shutdown();
    await addWorker({ agent: { tools, onTurnEnd, model: () => model(CLAUDE), limits: () => ({ steps: 3 }) } });
    await chat.approve(request.id, { by: "ann" });
    await turn.answer();
    await vi.waitFor(() => expect(new Set(keys).size).toBe(2), { timeout: 30_000 });
    await chat.end();
    const events = (await histories()).flatMap((history) => history.events ?? []);
    const endings = events
      .flatMap((event) => event.startChildWorkflowExecutionInitiatedEventAttributes?.workflowId ?? [])
      .map((workflowId) => ({ workflowId }));
    for (const { workflowId } of endings) await temporal.workflow.getHandle(workflowId).result();
    return [chat, ...endings];
  },
);
