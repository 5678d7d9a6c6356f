import { activityInfo } from "@temporalio/activity";
import { ofType, turnError } from "../support/events.ts";
import { test } from "../support/harness.ts";

const PREPARING = ["outlast.agent", "outlast.hook", "outlast.summary"];

/** Ends the first three attempts before they reach Outlast's code. To Temporal, a lost worker is no different. */
const losing = (type: string) => () => ({
  inbound: {
    async execute(input, next) {
      const { activityType, attempt, isLocal } = activityInfo();
      if (activityType === type && !isLocal && attempt <= 3) throw new Error("The worker is gone.");
      return next(input);
    },
  },
});

test.concurrent.for(PREPARING)("a turn outlasts three lost attempts of %s", async (type, { world, expect }) => {
  const { chat, addWorker } = await world({
    model: ({ system }) => (system.startsWith("Summarize") ? "They like words." : "Done."),
  });
  const agent = { instructions: () => "Help.", beforeTurn: () => "Notes." };
  await addWorker({ agent, modelOptions: { contextWindow: 4000 } }, { interceptors: { activity: [losing(type)] } });
  await chat.ask("word ".repeat(2400));

  expect((await chat.ask("Two")).text).toBe("Done.");
  expect(ofType(await chat.transcript(), "compacted")).toMatchObject([{ summary: "They like words." }]);
});

test.concurrent.for([
  ["instructions", "agent_failed"],
  ["beforeTurn", "hook_failed"],
])("%s is still tried only three times if it throws", async ([option, reason], { start, expect }) => {
  let runs = 0;
  const { chat } = await start({ agent: { [option]: () => Promise.reject(new Error(`Run ${++runs} failed.`)) } });

  expect(await turnError(chat.ask("Hi"))).toMatchObject({ reason, message: expect.stringContaining("Run 3 failed.") });
});
