import { randomUUID } from "node:crypto";
import { readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { type Agent, defineConfig } from "outlast";
import { compareVariants, variantsTable } from "outlast/testing";
import { expect } from "vitest";
import { variantFor } from "../../core/define/variants.ts";
import { test } from "../support/harness.ts";
import { competent, scripted, shopTools } from "./support.ts";

const echo = (id: string) => scripted(id, ({ system }) => `${id}: ${system}`);
const base = { model: echo("old"), instructions: "Be kind." };
const withVariants = (variants: Agent["variants"]): Agent => ({ ...base, variants });

test("new conversations split by weight, whatever the order of the variants", () => {
  const ids = Array.from({ length: 4000 }, (_, index) => `agent/guest-${index}`);
  const place = (variants: Agent["variants"]) => ids.map((id) => variantFor(withVariants(variants), id, undefined));
  const placed = place({ a: { weight: 5 }, b: { weight: 25 }, none: { weight: 0 } });
  const share = (name: string) => placed.filter((each) => each === name).length / ids.length;

  for (const [name, weight] of Object.entries({ a: 0.05, b: 0.25, base: 0.7 })) {
    expect(Math.abs(share(name) - weight)).toBeLessThan(0.02);
  }
  expect(share("none")).toBe(0);
  expect(place({ b: { weight: 25 }, a: { weight: 5 } })).toEqual(placed);
});

test("a conversation keeps its variant through weights, rollovers and deploys, until it is removed", async ({
  world,
}) => {
  const { chat, newChat, addWorker, histories } = await world();
  let worker: Awaited<ReturnType<typeof addWorker>> | undefined;
  const deploy = async (variants: Agent["variants"]) => {
    await worker?.shutdown();
    worker = await addWorker({ agent: withVariants(variants), config: { rolloverEvents: 40 } });
  };
  const say = async (to: typeof chat) => (await to.ask("Hello.")).text;
  const trial = { model: echo("new"), instructions: () => "Be brief." };
  const [early, late] = [newChat(), newChat()];

  await deploy(undefined);
  expect(await say(early)).toBe("old: Be kind.");
  await deploy({ trial: { ...trial, weight: 100 } });
  expect([await say(chat), await say(early)]).toEqual(["new: Be brief.", "old: Be kind."]);

  await deploy({ other: { weight: 100, instructions: "Be loud." } });
  expect([await say(chat), await say(late)]).toEqual(["old: Be kind.", "old: Be loud."]);
  await expect.poll(async () => (await histories()).length).toBeGreaterThan(1);

  // In a mixed deploy, the next turn may reach a worker that has the variant after all.
  await deploy({ trial: { ...trial, weight: 0 }, other: { weight: 0, instructions: "Be loud." } });
  expect([await say(chat), await say(late)]).toEqual(["new: Be brief.", "old: Be loud."]);
});

test.for<[Partial<Agent>, RegExp]>([
  [{ variants: { a: { weight: 60 }, b: { weight: 50 } } }, /variants: the weights are percentages, and add up to 110/],
  [{ variants: { base: { weight: 5 } } }, /variants\.base: .* is not "base"/],
  [{ variants: { a: {} as never } }, /variants\.a\.weight: expected the percentage/],
  [{ variants: { a: { weight: -1 } } }, /variants\.a\.weight/],
  [{ variants: { a: null as never } }, /variants\.a: /],
  [{ variants: { a: { weight: 1, tools: {} } as never } }, /unknown option "tools"/],
  [
    { variants: { a: { weight: 1, model: { ...echo("free"), options: {} } } }, limits: { turn: { cost: 1 } } },
    /needs a price for scripted:free/,
  ],
])("the config refuses a wrong variant: %#", ([options, message]) => {
  expect(() => defineConfig({ agents: { agent: { ...base, ...options } } })).toThrow(message);
});

test("the canary counts neither a cancelled turn nor the wait for an approval", async ({ start }) => {
  const { refund } = shopTools();
  const tools = { refund: { ...refund, needsApproval: true } };
  const { chat, client } = await start({
    agent: { model: scripted("m", competent), tools, variants: { all: { weight: 100 } } },
  });
  await expect(compareVariants(client, "agent")).rejects.toThrow(/has no conversations on this task queue/);
  for (const end of [(id: string) => chat.approve(id, { by: "ops" }), () => chat.cancel()]) {
    const turn = await chat.send("Refund A1.");
    await expect.poll(() => chat.requests()).toHaveLength(1);
    await end((await chat.requests())[0]!.id);
    await turn.answer().catch((error) => expect(error.reason).toBe("cancelled"));
  }
  await expect.poll(() => client.list({ variant: "all" })).toHaveLength(1);

  const { entries } = await chat.export();
  const at = (type: string) => entries.find((entry) => entry.type === type)!.at;
  const latency = at("turn_end") - at("message") - (at("decision") - at("request"));
  expect((await compareVariants(client, "agent")).variants).toMatchObject([
    { name: "base", turns: 0 },
    { name: "all", turns: 1, verdict: "too_few", figures: { failures: { value: 0 }, latencyMs: { value: latency } } },
  ]);
});

test("the canary names a conversation that cannot be read, and fails past a tenth of a variant's", async ({
  start,
  folder,
}) => {
  const { client, addClient, newChat, histories } = await start({
    // A rollover carries only the newest instructions, so an export needs the archive for the others.
    agent: withVariants({ all: { weight: 100, instructions: () => randomUUID() } }),
    config: { rolloverEvents: 40, idleRollover: "1h" },
    settings: { storage: folder },
  });
  const chats = Array.from({ length: 10 }, () => newChat());
  await Promise.all(chats.map((chat) => chat.ask("Hello.")));
  await expect.poll(() => client.list({ variant: "all" })).toHaveLength(10);
  const archives = () =>
    readdirSync(folder, { recursive: true, encoding: "utf8" }).filter((name) => /journal-.*\.blob$/.test(name));
  const spoil = async (chat: (typeof chats)[number]) => {
    while ((await histories(chat)).length < 3) await chat.ask("More.");
    await chat.end();
    // The list can lose sight of a conversation between two runs.
    await expect
      .poll(() => client.list({ variant: "all", open: false }))
      .toContainEqual(expect.objectContaining({ workflowId: chat.workflowId }));
    for (const name of archives()) writeFileSync(join(folder, name), JSON.stringify({ version: 99 }));
  };

  const closing = await addClient();
  const onProgress = () => void closing.close();
  await expect(compareVariants(closing, "agent", { onProgress })).rejects.toThrow(/^The client is closed/);

  await spoil(chats[0]!);
  const report = await compareVariants(client, "agent");
  expect(report.variants).toMatchObject([{ name: "base" }, { name: "all", conversations: 9 }]);
  expect(variantsTable(report)).toMatch(
    new RegExp(`Left out of all, unread: ${chats[0]!.workflowId}.*Upgrade Outlast`),
  );
  await spoil(chats[1]!);
  await expect(compareVariants(client, "agent")).rejects.toThrow(
    /Over a tenth of the 10 conversations on all .*Upgrade Outlast/,
  );
});
