import { expect } from "vitest";
import { keys, trailOn } from "../audit/support.ts";
import { gate, next } from "../support/events.ts";
import { test } from "../support/harness.ts";
import { networkTo } from "../support/network.ts";
import { call, finished, obedient, plan, refundTool, untilRequest } from "./support.ts";

test("a worker that was cut off from Temporal delivers each outcome whole, after a turn or a run has ended", async ({
  world: open,
  folder,
  defer,
}) => {
  const bank = gate();
  const receipt = "r".repeat(20_000);
  const { tool, runs } = refundTool({ heartbeatTimeout: "2s", run: () => bank.opened.then(() => receipt) });
  const world = await open({ model: obedient, settings: { keys } as never });
  const { chat, client } = world;
  const network = await networkTo(world.settings.address, defer);
  const agent = { tools: { refund: tool } };
  await world.addWorker({ agent }, { audit: folder, address: network.address });
  const turn = await chat.send(plan(call("refund")));
  const run = client.run("agent", plan(call("refund")));
  await expect.poll(() => runs).toHaveLength(2);

  network.cut();
  bank.open();
  await world.addWorker({ agent }, { audit: folder });
  const answers = await Promise.all([turn.answer(), run]);
  expect(answers.map(({ calls }) => calls[0]!.status)).toEqual(["unknown", "unknown"]);
  await expect.poll(() => client.requests()).toHaveLength(2);

  network.mend();
  const { callId, result } = await next(chat, "call_resolved");
  expect(result).toBe(receipt);
  expect(await chat.result(callId)).toBe(receipt);
  await expect.poll(() => client.requests()).toEqual([]);
  const trail = await trailOn(folder, defer);
  const late = async () => (await trail.list()).filter(({ kind }) => kind === "late").map(({ status }) => status);
  await expect.poll(late).toEqual(["ok", "ok"]);
  expect(runs).toHaveLength(2);
});

test("a worker that is lost after a call's effect does not cost its result, whatever its retry", async ({
  world: open,
  defer,
}) => {
  const [stuck, reached] = [gate(), new Set<string>()];
  const toolsThat = (pass: (stage: string) => unknown) => {
    const run = () => Promise.reject(new Error("socket hang up"));
    const options = { run, heartbeatTimeout: "2s", retry: { attempts: 1 } } as const;
    const refund = refundTool({
      ...options,
      reconcile: async () => ({ happened: true, result: await pass("reconcile") }),
    });
    const pay = refundTool({ ...options, onUnknown: "hold", toModel: () => pass("deliver") as never });
    return { tools: { refund: refund.tool, pay: pay.tool } };
  };
  const world = await open({ model: obedient });
  const network = await networkTo(world.settings.address, defer);
  const hang = (stage: string) => reached.add(stage) && stuck.opened;
  await world.addWorker({ agent: toolsThat(hang) }, { address: network.address });
  defer(stuck.open);
  const { chat, turn, request } = await untilRequest(world.chat, [call("refund"), call("pay")]);
  await chat.settle(request.id, { by: "dana", happened: true, result: "Paid." });
  await expect.poll(() => reached.size).toBe(2);

  network.cut();
  defer(network.mend);
  await world.addWorker({ agent: toolsThat((stage) => `Passed ${stage}.`) });
  await turn.answer();
  expect(await finished(chat)).toMatchObject([
    { status: "ok", result: "Passed reconcile." },
    { status: "ok", result: "Passed deliver." },
  ]);
});
