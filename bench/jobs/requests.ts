import { setTimeout as delay } from "node:timers/promises";
import type { Client, RequestsOptions } from "outlast/client";
import { now } from "../clock.ts";
import { type Figure, median } from "../figures.ts";
import type { Options } from "../options.ts";
import { stop } from "../processes.ts";
import { type Rig, withRig } from "../rig.ts";

const AT_ONCE = 32;
const TENANTS = 10;
const PAGE = 100;
const ROUNDS = 5;

/** Lists the requests of conversations that each wait for one approval. The worker is stopped, so none is woken. */
export function requests({ conversations = 10_000 }: Options): Promise<Figure[]> {
  return withRig({}, async (rig) => {
    const client = await rig.clientFor("bench");
    await fill(rig, client, conversations);
    await stop(rig.worker);
    const time = async (options: RequestsOptions, expected: number): Promise<number> => {
      const start = now();
      const { length } = await client.requests(options);
      if (length !== expected) throw new Error(`${length} requests were listed, and ${expected} wait.`);
      return now() - start;
    };
    const [first, ofTenant]: [number[], number[]] = [[], []];
    while (first.length < ROUNDS) {
      first.push(await time({ limit: PAGE }, Math.min(PAGE, conversations)));
      ofTenant.push(await time({ limit: PAGE, tenant: "t0" }, Math.min(PAGE, Math.ceil(conversations / TENANTS))));
    }
    return [
      {
        name: `The first ${PAGE} of ${conversations} requests, median`,
        value: median(first),
        unit: "ms",
        atMost: 1000,
      },
      { name: `Those of one tenant in ${TENANTS}, median`, value: median(ofTenant), unit: "ms", atMost: 1000 },
      { name: "All of them", value: (await time({}, conversations)) / 1000, unit: "s" },
    ];
  });
}

async function fill(rig: Rig, client: Client, conversations: number): Promise<void> {
  let next = 0;
  const lane = async (): Promise<void> => {
    while (next < conversations) {
      const index = next++;
      const actor = { id: `u${index}`, tenant: `t${index % TENANTS}` };
      const turn = await client.conversation("refunds", `waiting-${index}`, { actor }).send(`refund ${index}`);
      for await (const { type } of turn.events()) if (type === "request_opened") break;
      if (index % 1000 === 999) console.error(`  ${index + 1} conversations`);
    }
  };
  await Promise.all(Array.from({ length: AT_ONCE }, lane));
  const waiting = "OutlastStatus = 'waiting' AND ExecutionStatus = 'Running'";
  while ((await rig.temporal.workflow.count(waiting)).count < conversations) await delay(200);
}
