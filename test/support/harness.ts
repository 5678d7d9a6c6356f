import { randomUUID } from "node:crypto";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Connection, Client as Temporal } from "@temporalio/client";
import { type Agent, type BedrockOptions, bedrock, type Config, defineConfig } from "outlast";
import { connect } from "outlast/client";
import { type MockBehaviour, type MockModelOptions, startMockModel } from "outlast/testing";
import { createWorker } from "outlast/worker";
import { test as base, expect, inject } from "vitest";
import { historiesOf } from "./history.ts";

export const CLAUDE = "us.anthropic.claude-sonnet-4-5-20250929-v1:0";
export const QUICK_RETRY = { delay: "10ms", maxDelay: "50ms" } as const;

/** For `testAgent`, which fits a test of one conversation with a fixed script. */
export function onClaude(agent: Partial<Agent> = {}): Agent {
  return { model: bedrock(CLAUDE), ...agent };
}

export interface WorldOptions {
  /** The mock model's script or function. */
  model?: MockBehaviour;
  mock?: MockModelOptions;
  settings?: { address?: string; storage?: string; redisUrl?: string };
}

export interface WorkerSetup {
  /** Served under the name "agent". Its model defaults to Claude on the mock. */
  agent?: Partial<Agent>;
  modelOptions?: BedrockOptions;
  config?: Partial<Config>;
}

export type Defer = (cleanUp: () => unknown) => void;
export type World = Awaited<ReturnType<typeof openWorld>>;

/**
 * `world()` gives a mock model, a task queue and a client. `start()` adds a worker in this process. All of it is
 * closed after the test, which fails if the mock has refused a request.
 */
export const test = base.extend<{
  defer: Defer;
  folder: string;
  world(options?: WorldOptions): Promise<World>;
  start(options?: WorldOptions & WorkerSetup): Promise<World & { worker: Awaited<ReturnType<World["addWorker"]>> }>;
}>({
  // biome-ignore lint/correctness/noEmptyPattern: vitest reads a fixture's needs from this pattern.
  defer: async ({}, use) => {
    const cleanUps: (() => unknown)[] = [];
    await use((cleanUp) => cleanUps.push(cleanUp));
    const errors: unknown[] = [];
    for (const cleanUp of cleanUps.reverse())
      await Promise.resolve()
        .then(cleanUp)
        .catch((error) => errors.push(error));
    if (errors.length > 0) throw errors[0];
  },
  folder: async ({ defer }, use) => {
    const folder = await mkdtemp(join(tmpdir(), "outlast-test-"));
    defer(() => rm(folder, { recursive: true, force: true }));
    await use(folder);
  },
  world: ({ defer }, use) => use((options = {}) => openWorld(options, defer)),
  start: ({ world }, use) =>
    use(async (options = {}) => {
      const opened = await world(options);
      return { ...opened, worker: await opened.addWorker(options) };
    }),
});

export async function openWorld(options: WorldOptions, defer: Defer) {
  const mock = await startMockModel(options.model ?? (() => "Done."), options.mock);
  defer(() => expect(mock.refusals.map(({ message }) => message)).toEqual([]));
  defer(() => mock.close());
  const settings = { address: inject("temporalAddress"), taskQueue: `test-${randomUUID()}`, ...options.settings };
  const connection = await Connection.connect({
    address: settings.address,
    channelArgs: { "grpc.max_receive_message_length": -1, "grpc.max_reconnect_backoff_ms": 500 },
  });
  defer(() => connection.close());
  const temporal = new Temporal({ connection });

  const addClient = async (own: Parameters<typeof connect>[0] = {}) => {
    const client = await connect({ ...settings, timeout: "45s", ...own });
    defer(() => client.close());
    return client;
  };
  const model = (id = CLAUDE, own: BedrockOptions = {}) =>
    bedrock(id, { endpoint: mock.url, retry: QUICK_RETRY, ...own });
  const client = await addClient();
  const newChat = (actor?: Parameters<typeof client.conversation>[2]) =>
    client.conversation("agent", randomUUID(), actor);
  const chat = newChat();

  return {
    mock,
    settings,
    client,
    /** Temporal's own client, for what an operator would do. */
    temporal,
    chat,
    newChat,
    addClient,
    /** A Bedrock model on the mock, with quick retries. */
    model,
    /** Each run's history, oldest first. */
    histories: (of: { workflowId: string } = chat) => historiesOf(temporal, of.workflowId),
    async addWorker(
      { agent, modelOptions, config }: WorkerSetup = {},
      own: Partial<Parameters<typeof createWorker>[0]> = {},
    ) {
      const agents = { agent: { model: model(CLAUDE, modelOptions), ...agent }, ...config?.agents };
      const worker = await createWorker({
        ...settings,
        shutdownGrace: "100ms",
        config: defineConfig({ idleRollover: "0s", ...config, agents }),
        ...own,
      });
      void worker.run();
      defer(() => worker.shutdown());
      return worker;
    },
  };
}
