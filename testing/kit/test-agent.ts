import { randomUUID } from "node:crypto";
import { z } from "zod";
import { checkConfig } from "../../core/checks/config.ts";
import { checkOptions, functionOption, optionsObject } from "../../core/checks/options.ts";
import type { Agent } from "../../core/define/agent.ts";
import type { Answer, AnswerOf } from "../../core/views/answer.ts";
import { newKey } from "../../encryption/keys.ts";
import { sharedDevServer } from "../dev-server.ts";
import { startMockModel } from "../mock/server.ts";
import { answerRequests, nextRequest } from "./requests.ts";
import { ScriptPlayer, type TestControls } from "./script-player.ts";
import { checkNames, scriptedConfig } from "./scripted-config.ts";
import type { AgentTest, OutputOf, TestAgentOptions, ToolsOf } from "./types.ts";
import type { RestartableWorker } from "./worker.ts";

type OptionsFor<A> = NoInfer<TestAgentOptions<ToolsOf<A>, OutputOf<A>>>;

/**
 * Runs an agent's real workflow and tools against a scripted model. With `body`, it closes the test when that ends.
 * Without, call `close`, which is what checks that the script was used up.
 */
export function testAgent<A extends Agent>(agent: A, options: OptionsFor<A>): Promise<AgentTest<AnswerOf<A>>>;
export function testAgent<A extends Agent>(
  agent: A,
  options: OptionsFor<A>,
  body: (chat: AgentTest<AnswerOf<A>>) => unknown,
): Promise<void>;
export async function testAgent(agent: Agent, given: object, body?: (chat: never) => unknown): Promise<unknown> {
  checkOptions(optionsSchema, given, "testAgent");
  const options = given as TestAgentOptions;
  checkConfig({ agents: { ...options.config?.agents, tested: agent } });
  const chat = await openTest(agent, options);
  if (!body) return chat;
  try {
    await body(chat as never);
  } catch (error) {
    // A test that stopped early has replies left. Report its own error, not the unused script.
    await chat.close().catch(() => {});
    throw error;
  }
  return chat.close();
}

const script = z.array(z.union([z.string(), functionOption, z.looseObject({})]), {
  error: "expected an array of the model's replies",
});
const optionsSchema = optionsObject({
  script,
  tools: z.record(z.string(), functionOption).optional(),
  decide: functionOption.optional(),
  subAgents: z.record(z.string(), script).optional(),
  config: z.looseObject({}).optional(),
  variant: z.string().optional(),
  actor: z.unknown().optional(),
  guardrail: z.unknown().optional(),
  address: z.string().min(1).optional(),
});

async function openTest(agent: Agent, options: TestAgentOptions): Promise<AgentTest<Answer>> {
  const players = new Map<string | undefined, ScriptPlayer>();
  const failure = new AbortController();
  const toStop: (() => Promise<void>)[] = [];
  const stop = async (): Promise<void> => {
    for (const each of toStop.splice(0).reverse()) await each();
  };
  let worker: RestartableWorker;
  const controls: TestControls = { restartWorker: () => worker.restart(), fail: (error) => failure.abort(error) };

  const mockFor = async (whose?: string): Promise<string> => {
    const own = whose === undefined ? options.script : (options.subAgents?.[whose] ?? []);
    const player = players.get(whose) ?? new ScriptPlayer(own, whose, controls);
    players.set(whose, player);
    const mock = await startMockModel((request) => player.reply(request), { guardrail: options.guardrail });
    toStop.push(mock.close);
    return mock.url;
  };

  try {
    const { config, name } = await scriptedConfig(agent, options, mockFor);
    checkNames(
      "subAgents",
      Object.keys(options.subAgents ?? {}),
      [...players.keys()].filter((each) => each !== undefined),
    );
    const address = options.address ?? (process.env.OUTLAST_TEST_ADDRESS || (await sharedDevServer()).address);
    // The environment may name production's stores and keys, so an actor's token is sealed with a key of the test's.
    const env = { OUTLAST_LOG_LEVEL: process.env.OUTLAST_LOG_LEVEL || "WARN" };
    const settings = { address, taskQueue: `outlast-test-${randomUUID()}`, keys: newKey("test"), env };
    // These are slow to load, and those who import only the mock do not need them.
    const [{ startWorker }, { connect }] = await Promise.all([import("./worker.ts"), import("../../client/index.ts")]);
    worker = await startWorker({ ...settings, config }, controls.fail);
    toStop.push(worker.stop);
    const client = await connect({ ...settings, dataConverter: config.dataConverter, timeout: "60s" });
    toStop.push(client.close);
    const chat = client.conversation(name, randomUUID(), { actor: options.actor });

    /** A failed script is why the turn failed, so it is reported in place of the turn's own error. */
    const orFailure = <T>(work: Promise<T>): Promise<T> => work.finally(() => failure.signal.throwIfAborted());

    return {
      ...chat,
      sent: (players.get(undefined) as ScriptPlayer).sent,
      async send(text, given) {
        const turn = await chat.send(text, given);
        return { ...turn, answer: (own) => orFailure(turn.answer(own)) };
      },
      async ask(text, given) {
        const turn = await chat.send(text, given);
        return orFailure(answerRequests(chat, turn, options.decide).then(() => turn.answer()));
      },
      nextRequest: () => orFailure(nextRequest(chat)),
      restartWorker: controls.restartWorker,
      async close() {
        await stop();
        failure.signal.throwIfAborted();
        for (const player of players.values()) player.checkUsedUp();
      },
    };
  } catch (error) {
    await stop();
    throw error;
  }
}
