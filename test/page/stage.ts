// What the browser tests share: one Chromium, and one worker that serves the agents of them all.
import { randomUUID } from "node:crypto";
import { type Agent, type BedrockOptions, bedrock } from "outlast";
import type { Client } from "outlast/client";
import type { GatewayOptions } from "outlast/gateway";
import { type MockBehaviour, type MockModel, startMockModel } from "outlast/testing";
import type { Browser, BrowserContextOptions } from "playwright-core";
import { expect } from "vitest";
import { serveGateway } from "../gateway/support.ts";
import { launchBrowser } from "../support/browser.ts";
import { test as base, CLAUDE, openWorld, QUICK_RETRY, type World } from "../support/harness.ts";
import shop from "./shop.config.mjs";
import { openTab } from "./support.ts";

export type Tab = Awaited<ReturnType<typeof openTab>>;

interface Part {
  agent?: Partial<Agent>;
  model: MockBehaviour;
  modelOptions?: BedrockOptions;
}

/** A timeout for what a test holds open. A busy machine can take longer over a test than the default minute. */
export const HELD = "9m";

const parts = new Map<string, Part>();

/** Adds an agent to the shared worker, with a mock model of its own, and returns its name. Call it outside a test. */
export function cast(part: Part): string {
  const name = `agent-${randomUUID().slice(0, 8)}`;
  parts.set(name, part);
  return name;
}

export const test = base.extend<{
  browser: Browser;
  /** The shared worker's world. A test that stops a worker opens a world of its own. */
  stage: World & { mockOf(agent: string): MockModel };
  newTab(options?: BrowserContextOptions): Promise<Tab>;
  /** A gateway to one of the shared worker's agents, so its lists have only this test's conversations. */
  gatewayTo(agent: string, options?: Partial<GatewayOptions>): ReturnType<typeof serveGateway>;
}>({
  browser: [
    // biome-ignore lint/correctness/noEmptyPattern: vitest reads a fixture's needs from this pattern.
    async ({}, use) => {
      const browser = await launchBrowser();
      await use(browser);
      await browser.close();
    },
    { scope: "file" },
  ],
  stage: [
    // biome-ignore lint/correctness/noEmptyPattern: as above.
    async ({}, use) => {
      const cleanUps: (() => unknown)[] = [];
      const world = await openWorld({}, (cleanUp) => cleanUps.push(cleanUp));
      const [mocks, agents] = [new Map<string, MockModel>(), {} as Record<string, Agent>];
      for (const [name, { agent, model, modelOptions }] of parts) {
        const mock = await startMockModel(model);
        cleanUps.push(() => mock.close());
        mocks.set(name, mock);
        agents[name] = {
          model: bedrock(CLAUDE, { endpoint: mock.url, retry: QUICK_RETRY, idleTimeout: HELD, ...modelOptions }),
          ...agent,
        };
      }
      await world.addWorker({ config: { agents } });
      await use({ ...world, mockOf: (agent) => mocks.get(agent)! });
      for (const cleanUp of cleanUps.reverse()) await cleanUp();
      expect([...mocks.values()].flatMap(({ refusals }) => refusals)).toEqual([]);
    },
    { scope: "file" },
  ],
  newTab: ({ browser, defer }, use) => use((options) => openTab(browser, defer, options)),
  gatewayTo: ({ stage, defer }, use) =>
    use((agent, options) => serveGateway(defer, { client: stage.client, agents: [agent], ...options })),
});

/** The shop's tool, and the orders that it has refunded. */
export function refunds() {
  const done: string[] = [];
  return { done, tools: { refund: { ...shop.agents.agent.tools.refund, run: ({ order }) => done.push(order) } } };
}

export const refundOf = (order: string) => ({ tool: "refund", input: { order } });

/** The conversation that a tab shows. */
export async function chatIn({ page }: Tab, client: Client) {
  const { origin, hash } = new URL(page.url());
  const [, agent, id] = hash.split("/");
  const read = await fetch(`${origin}/agents/${agent}/conversations/${id}?limit=1`);
  return client.conversationOf(((await read.json()) as { workflowId: string }).workflowId);
}

/** Stops the clocks by which the page tells a double press, so that a slow machine cannot part its halves. */
export async function holdClock({ page }: Tab): Promise<(ms: number) => Promise<void>> {
  let now = await page.evaluate(() => {
    document.styleSheets[0]!.insertRule(".shield { animation-play-state: paused !important }");
    return performance.now();
  });
  const advance = async (ms: number): Promise<void> => {
    now += ms;
    await page.evaluate(
      ([held, by]) => {
        performance.now = () => held;
        for (const each of document.getAnimations()) each.currentTime = Number(each.currentTime) + by;
      },
      [now, ms] as const,
    );
  };
  await advance(0);
  return advance;
}
