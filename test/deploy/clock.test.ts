import { defineTool } from "outlast";
import { expect, vi } from "vitest";
import { z } from "zod";
import { obedient, plan } from "../calls/support.ts";
import { MORNING } from "../schedules/support.ts";
import { gate } from "../support/events.ts";
import { type Defer, test } from "../support/harness.ts";

const HOUR_MS = 3_600_000;

/** Sets this process's clock, and not the server's. */
function skewClock(ms: number, defer: Defer): void {
  vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + ms, shouldAdvanceTime: true });
  defer(() => vi.useRealTimers());
}

test.for([HOUR_MS, -HOUR_MS])(
  "a client and a worker go by Temporal's clock when theirs is %i ms off",
  async (ms, { world, defer }) => {
    const past = { from: new Date(Date.now() - 2000), to: new Date(), dryRun: true };
    const future = { ...past, to: new Date(Date.now() + HOUR_MS / 2) };
    skewClock(ms, defer);
    const { client, chat, addWorker } = await world({ model: obedient });
    const [began, finish] = [gate(), gate()];
    const key = chat.workflowId;
    const pay = defineTool({
      description: "Pay.",
      input: z.object({}),
      effect: "once",
      key: () => key,
      async run() {
        began.open();
        await finish.opened;
      },
    });
    expect(await client.hasWorker()).toBe(false);
    const { healthUrl } = await addWorker({ agent: { tools: { pay } } }, { healthAddress: 0 });
    const turn = await chat.send(plan({ tool: "pay", input: {} }));
    await began.opened;

    await expect.poll(() => client.hasWorker()).toBe(true);
    await expect.poll(async () => (await fetch(`${healthUrl}/readyz`)).status).toBe(200);
    expect(await client.key("pay", key).holders()).toMatchObject([{ status: "running" }]);
    finish.open();
    await turn.answer();

    await client.schedules.set("morning", MORNING);
    defer(() => client.schedules.remove("morning"));
    await expect(client.schedules.backfill("morning", past)).resolves.toBeInstanceOf(Array);
    await expect(client.schedules.backfill("morning", future)).rejects.toThrow("in the future");
  },
);
