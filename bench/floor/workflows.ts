import { condition, defineUpdate, proxyActivities, setHandler } from "@temporalio/workflow";
import type * as activities from "./activities.ts";

const { model, lookup, announce } = proxyActivities<typeof activities>({ startToCloseTimeout: "1 minute" });

export async function agent(text: string): Promise<string> {
  let reply = await model(text);
  while (reply.call) {
    await lookup(reply.call);
    reply = await model(text);
  }
  return reply.text;
}

/** Each `send` is only acknowledged, and an activity follows it. */
export async function inbox(): Promise<never> {
  let waiting = 0;
  setHandler(defineUpdate("send"), () => void waiting++);
  for (;;) {
    await condition(() => waiting > 0);
    waiting--;
    await announce();
  }
}
