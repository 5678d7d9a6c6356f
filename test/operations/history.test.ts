import { defineTool } from "outlast";
import { expect } from "vitest";
import { z } from "zod";
import { test, type World } from "../support/harness.ts";
import { MARKUP, support, untilWaiting } from "./support.ts";

async function summariesOf(w: World, chat = w.chat) {
  const events = (await w.histories(chat)).flatMap(({ events }) => events ?? []);
  return events.flatMap(
    ({ userMetadata, timerCanceledEventAttributes, activityTaskScheduledEventAttributes: scheduled }) => {
      const data = userMetadata?.summary?.data;
      return data && !timerCanceledEventAttributes
        ? `${scheduled?.activityType?.name ?? "timer"}: ${JSON.parse(Buffer.from(data).toString())}`
        : [];
    },
  );
}

async function detailsOf(w: World, { workflowId }: World["chat"]): Promise<string> {
  const handle = w.temporal.workflow.getHandle(workflowId);
  return (await handle.query<{ currentDetails: string }>("__temporal_workflow_metadata")).currentDetails;
}

test("the history tells the story, and a new worker shows open and closed runs at the first try", async ({ start }) => {
  const w = await start(support);
  const [idle, waiting, ended, terminated] = [w.chat, w.newChat(), w.newChat(), w.newChat()];
  const { approve } = await untilWaiting(waiting, "Refund me.");
  await (await untilWaiting(idle, "Where is my kettle?")).approve();
  expect(await summariesOf(w)).toEqual([
    'outlast.model: step 1 · "Where is my kettle?"',
    'lookup_order: order: "A-1042"',
    'track_parcel: order: "A-1042"',
    "outlast.model: step 2 · after track_parcel: error",
    "outlast.model: step 3 · after give_voucher: invalid",
    'refund: order: "A-1042", amount: 40',
    "timer: refund waits for an approval",
    'refund: approved · order: "A-1042", amount: 40',
    "outlast.model: step 4",
  ]);
  w.mock.play(() => "Hello.");
  await Promise.all([ended.ask("Hi"), terminated.ask("Hi")]);
  await ended.end();
  await w.temporal.workflow.getHandle(terminated.workflowId).terminate();
  await w.worker.shutdown();
  await w.addWorker(support);

  expect(await detailsOf(w, idle)).toMatch(/^\*\*Idle.*cost 0\.0180/s);
  expect(await detailsOf(w, waiting)).toMatch(/^\*\*Waiting for 1 decision.*refund waits for an approval/s);
  expect(await detailsOf(w, ended)).toMatch(/^\*\*Ended/);
  for (const { workflowId } of [ended, terminated]) {
    expect(await w.temporal.workflow.getHandle(workflowId).query("transcript")).toContain("    says: Hello.");
  }
  await approve();
  await idle.ask("Again");
  const events = [...(await w.histories(idle)), ...(await w.histories(waiting))].flatMap(({ events }) => events ?? []);
  expect(events.filter((event) => event.workflowTaskFailedEventAttributes)).toEqual([]);
});

test("summaries and details are short and inert, and hold no secret and no hook's arguments", async ({ start }) => {
  const tool = {
    description: "Saves.",
    input: z.looseObject({}),
    effect: "read",
    run: () => "語".repeat(300),
  } as const;
  const long = `${MARKUP} ${"語`\n".repeat(100)}`;
  const input = { login: { password: "hunter2" }, apiKey: "hunter2", a: long, b: long, c: long };
  const w = await start({
    model: [{ calls: Array(6).fill({ tool: "save", input }) }, long],
    agent: {
      tools: { save: defineTool(tool), remember: defineTool({ ...tool, hidden: true }) },
      afterTurn: async ({ call }) => void (await call("remember", { note: "private" })),
    },
  });
  await w.chat.ask(long);

  const summaries = await summariesOf(w);
  expect(summaries).toContain("remember: afterTurn");
  expect(summaries[1]).toMatch(/^save: `login: {"password":"…"}, apiKey: "…", a: "!\[x\][^`\n]*…`$/);
  expect(summaries[0]).toMatch(/^outlast.model: `step 1[^`\n]*`$/);
  expect(Math.max(...summaries.map((each) => Buffer.byteLength(each)))).toBeLessThan(200);
  const details = await detailsOf(w, w.chat);
  expect(details).not.toMatch(/!\[x\]|語/);
  expect(details + summaries).not.toMatch(/private|hunter2/);
});
