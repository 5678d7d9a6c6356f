import { readdirSync } from "node:fs";
import { join } from "node:path";
import { type Agent, bedrock } from "outlast";
import type { MockRequest } from "outlast/testing";
import { expect } from "vitest";
import { worstCaseCost } from "../../doctor/cost.ts";
import { freePort, project, projectOf } from "../support/cli.ts";
import { CLAUDE, test } from "../support/harness.ts";
import { programOrSkip } from "../support/programs.ts";
import { startValkey } from "../support/valkey.ts";

const valkey = await programOrSkip("valkey-server");
const SIZED = { contextWindow: 100_000, maxTokens: 1000, price: { input: 3, output: 15 } };

const configOf = (agents: string) => ({
  "outlast.config.mjs": `import { agentTool, bedrock, openaiCompatible } from "outlast";\nexport default { agents: ${agents} };`,
});
const obliging = ({ step, results }: MockRequest) =>
  step === 0
    ? { calls: [{ tool: "get_code", input: { door: "front" } }] }
    : `It is ${JSON.stringify(results[0]?.content)}.`;

test.skipIf(!valkey)(
  "a sound set-up passes, with one round trip for each distinct model",
  async ({ start, folder, defer }) => {
    const redis = await startValkey();
    defer(redis.stop);
    const world = await start({ model: obliging, settings: { storage: folder } });
    const cli = projectOf(world);
    const claude = `bedrock("${CLAUDE}", ${JSON.stringify(SIZED)})`;
    const other = `openaiCompatible("small", { baseURL: "${world.mock.url}/v1" })`;
    const tools = `{ helper: agentTool({ model: [${claude}, ${other}] }) }`;
    cli.write(configOf(`{ a: { model: ${claude} }, b: { model: ${claude}, tools: ${tools} } }`));

    // A template for .env leaves the token blank, which must not hide the keys.
    const env = { ...world.mock.env, AWS_BEARER_TOKEN_BEDROCK: "", OUTLAST_REDIS_URL: redis.url };
    const { code, stdout } = await cli.run(["doctor"], { env });
    expect(stdout.trim().split("\n")).toEqual([
      ...["Temporal", "worker", "storage", "Redis", "config"].map((subject) =>
        expect.stringMatching(`^✓ ${subject}: `),
      ),
      expect.stringContaining(`✓ bedrock:${CLAUDE}: called a tool and read its result`),
      expect.stringContaining("✓ openai:small: called a tool and read its result"),
      "· cost of a: at most 18.9 a turn",
      "· cost of b: at most 18.9 a turn, and what its sub-agents cost",
      "· cost of b.helper: unknown, since a model has no price option",
    ]);
    expect(code).toBe(0);
    expect(world.mock.requests).toHaveLength(4);
    expect(readdirSync(folder, { recursive: true, withFileTypes: true }).filter((each) => each.isFile())).toEqual([]);
  },
);

test("each broken part is named with its fix, and none hides another", async ({ world }) => {
  const { mock } = await world({
    model: (request) => (request.modelId === "chatty" || request.step > 0 ? "I would guess abc." : obliging(request)),
  });
  const local = (id: string) => `openaiCompatible("${id}", { baseURL: "${mock.url}/v1" })`;
  const cli = project(configOf(`{ a: { model: [bedrock("${CLAUDE}"), ${local("chatty")}, ${local("deaf")}] } }`));
  const env = {
    ...mock.env,
    ...Object.fromEntries(
      Object.keys(process.env)
        .filter((name) => /^AWS_(CONTAINER|WEB_IDENTITY)/.test(name))
        .map((name) => [name, undefined]),
    ),
    AWS_ACCESS_KEY_ID: undefined,
    AWS_SECRET_ACCESS_KEY: undefined,
    AWS_CONFIG_FILE: join(cli.folder, "none"),
    AWS_SHARED_CREDENTIALS_FILE: join(cli.folder, "none"),
    AWS_EC2_METADATA_DISABLED: "true",
    OUTLAST_STORAGE: join(cli.folder, "outlast.config.mjs"),
    OUTLAST_REDIS_URL: `redis://127.0.0.1:${await freePort()}`,
  };
  const { code, stdout } = await cli.run(["doctor", "--json"], { env });
  const failed = JSON.parse(stdout).filter(({ status }: any) => status === "failed");
  expect(Object.fromEntries(failed.map(({ subject, detail }: any) => [subject, detail]))).toEqual({
    worker: expect.stringContaining("outlast worker"),
    storage: expect.stringContaining("OUTLAST_STORAGE"),
    Redis: expect.stringContaining("OUTLAST_REDIS_URL"),
    [`bedrock:${CLAUDE}`]: expect.stringContaining("Set AWS_PROFILE"),
    "openai:chatty": expect.stringMatching(/did not call the tool.*toolCalling: "prompt"/),
    "openai:deaf": expect.stringContaining("did not use the result"),
  });
  expect(code).toBe(1);
});

test.for<[string, Partial<Agent>, number]>([
  ["30 steps, with a summary before each", {}, 60 * 0.315],
  ["no summaries, and a step to wrap up", { compaction: "window", onStepLimit: "summarize" }, 31 * 0.315],
  ["a cost budget, which one call can pass", { limits: { turn: { cost: 1 } } }, 1 + 0.315],
  ["a token budget, all at the dearest price", { limits: { conversation: { tokens: 100_000 } } }, 1.5 + 0.315],
])("the worst case counts %s", ([, agent, cost]) => {
  expect(worstCaseCost({ model: bedrock(CLAUDE, SIZED), ...agent })).toBeCloseTo(cost);
});
