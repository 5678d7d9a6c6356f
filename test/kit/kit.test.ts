import { agentTool, bedrock, commandTool, defineAgent, defineTool, openaiCompatible, TurnError } from "outlast";
import { type Script, ScriptError, testAgent } from "outlast/testing";
import { describe, expect, test, vi } from "vitest";
import { z } from "zod";
import { project, start } from "../support/cli.ts";
import { CLAUDE } from "../support/harness.ts";

const weather = defineTool({
  description: "The weather.",
  input: z.object({ city: z.string() }),
  effect: "read",
  taskQueue: "forecasters",
  run: ({ city }) => ({ city, sky: "sun" }),
});
const refund = defineTool({
  description: "Refund an order.",
  input: z.object({ cents: z.int() }),
  effect: "once",
  needsApproval: true,
  run: (): string => {
    throw new Error("The real refund ran.");
  },
});
const agent = defineAgent({ model: bedrock(CLAUDE), instructions: "Be brief.", tools: { weather, refund } });
const askWeather = { calls: [{ tool: "weather", input: { city: "Oslo" } }] } as const;
const askRefund = { calls: [{ tool: "refund", input: { cents: 500 } }] } as const;

describe("a script", () => {
  test("runs the real tools over several turns, and shows what the model was sent", () =>
    testAgent(agent, { script: [askWeather, "Sunny.", ({ text }) => `You said ${text}`] }, async (chat) => {
      expect(await chat.ask("Weather?")).toMatchObject({ text: "Sunny.", calls: [{ tool: "weather", status: "ok" }] });
      expect((await chat.ask("thanks")).text).toBe("You said thanks");
      expect(chat.sent).toMatchObject([
        {
          modelId: CLAUDE,
          system: expect.stringContaining("Be brief."),
          tools: ["weather", "refund"],
          text: "Weather?",
        },
        { results: [{ content: { city: "Oslo", sky: "sun" } }] },
        { text: "thanks" },
      ]);
    }));

  test("that is not used up fails with what is left", async () => {
    const chat = await testAgent(agent, { script: ["Hello.", askWeather, () => "Sunny."] });
    await chat.ask("Hi");
    await expect(chat.close()).rejects.toThrow(
      new ScriptError(
        "The script was not used up: the model was asked for 1 of its 3 replies. These are left:\n" +
          '  2. {"calls":[{"tool":"weather","input":{"city":"Oslo"}}]}\n  3. (a function)',
      ),
    );
  });

  test("that is overrun fails with what the model was last told", async () => {
    const calls = [{ tool: "weather", arguments: '{"town":"Oslo"}' }];
    await expect(testAgent(agent, { script: [{ calls }] }, (chat) => chat.ask("Weather?"))).rejects.toThrow(
      /^The script was overrun: it has 1 reply, and the model was asked for another, to:\n {2}weather failed: .*city.*\nAdd a reply to script/,
    );
  });

  test("that is overrun fails the test even if the turn's error was caught", async () => {
    const swallowing = testAgent(agent, { script: [] }, (chat) => chat.ask("Hi").catch(() => {}));
    await expect(swallowing).rejects.toThrow('it has 0 replies, and the model was asked for another, to "Hi".');
  });

  test("reports the test's own error, from its body or from a reply, ahead of replies left over", async () => {
    const mine = new Error("Mine.");
    const throwing = (): never => {
      throw mine;
    };
    await expect(testAgent(agent, { script: ["Hello."] }, throwing)).rejects.toBe(mine);
    await expect(testAgent(agent, { script: [throwing, "Hello."] }, (chat) => chat.ask("Hi"))).rejects.toBe(mine);
  });

  test("speaks to any model: OpenAI's protocol, prompted tools, a provider of your own, an output schema", async () => {
    const output = z.object({ sky: z.string() });
    const models = [
      openaiCompatible("gpt-5", { baseURL: "http://127.0.0.1:1/v1" }),
      bedrock(CLAUDE, { toolCalling: "prompt" }),
      { provider: "mine", id: "mine", options: {}, generate: () => Promise.reject(new Error("It was called.")) },
    ];
    for (const model of models) {
      const script = [{ ...askWeather, text: "I will look." }, { output: { sky: "sun" } }];
      const tools = { weather: { ...weather, effect: "idempotent" } } as const;
      await testAgent(defineAgent({ model, tools, output }), { script }, async (chat) => {
        expect(await chat.ask("Weather?")).toMatchObject({ output: { sky: "sun" }, calls: [{ status: "ok" }] });
      });
    }
  });
});

describe("faults", () => {
  test("are retried by the real workflow, up to the model's attempts", async () => {
    const faults = [{ fault: "throttle" }, { text: "Hel", fault: "cut" }, { fault: "restart" }] as const;
    await testAgent(agent, { script: [askWeather, ...faults, "Hello."] }, async (chat) => {
      expect(await chat.ask("Hi")).toMatchObject({ text: "Hello.", steps: 2 });
    });
    const impatient = { ...agent, model: bedrock(CLAUDE, { retry: { attempts: 2 } }) };
    await testAgent(impatient, { script: [faults[0], faults[0]] }, async (chat) => {
      await expect(chat.ask("Hi")).rejects.toThrow(TurnError);
    });
  });

  test("a restart in the middle of a once call leaves it unknown, and run once", async () => {
    let runs = 0;
    const chat = await testAgent(agent, {
      script: [askRefund, "I cannot tell."],
      decide: () => "approve",
      tools: {
        async refund(_, { signal }) {
          runs++;
          void chat.restartWorker();
          await new Promise((resolve) => signal.addEventListener("abort", resolve));
          signal.throwIfAborted();
        },
      },
    });
    expect((await chat.ask("Refund me.")).calls).toMatchObject([{ status: "unknown" }]);
    await chat.close();
    expect(runs).toBe(1);
  });
});

describe("requests", () => {
  test("are answered by decide, in each of its ways", async () => {
    const sign = defineTool({ description: "Get a signature.", input: z.object({}), effect: "read" });
    const verdicts = [{ approve: { cents: 100 } }, { deny: "Too much." }, { result: "Signed." }];
    const script = [askRefund, askRefund, { calls: [{ tool: "sign" }] }, "Done."] as const;
    const tools = { refund: ({ cents }: { cents: number }) => `Paid ${cents}.` };
    await testAgent(
      { ...agent, tools: { refund, sign } },
      { script, tools, decide: () => verdicts.shift()! },
      async (chat) => {
        expect((await chat.ask("Go.")).calls.map(({ status }) => status)).toEqual(["ok", "denied", "ok"]);
        const told = chat.sent.slice(1).map(({ results }) => JSON.stringify(results[0]?.content));
        expect(told).toEqual(["Paid 100.", "Too much.", "Signed."].map((text) => expect.stringContaining(text)));
      },
    );
  });

  test("can be taken by hand, across a restart", () =>
    testAgent(agent, { script: [askRefund, "Paid."], tools: { refund: () => "ok" } }, async (chat) => {
      const turn = await chat.send("Refund me.");
      const request = await chat.nextRequest();
      expect(request).toMatchObject({ kind: "approval", tool: "refund", input: { cents: 500 } });
      await chat.restartWorker();
      await chat.approve(request.id, { by: "ops" });
      expect((await turn.answer()).text).toBe("Paid.");
      await expect(chat.nextRequest()).rejects.toThrow("every turn has ended");
    }));

  test("that nobody answers fail ask at once", async () => {
    await expect(testAgent(agent, { script: [askRefund] }, (chat) => chat.ask("Refund me."))).rejects.toThrow(
      "The turn waits for an answer to its approval request about refund. Give testAgent a decide function",
    );
  });
});

describe("the agent", () => {
  test("has each sub-agent on a script of its own, and any tool can be replaced", async () => {
    const wipe = commandTool({ description: "Wipe.", input: z.object({}), effect: "once", command: () => ["false"] });
    const inner = defineAgent({ model: bedrock(CLAUDE), tools: { wipe } });
    const tools = { research: agentTool(inner), review: agentTool("reviewer"), audit: agentTool(inner), wipe };
    const task = { task: "Go." };
    const calls = [
      { tool: "research", input: task },
      { tool: "review", input: task },
      { tool: "audit", input: task },
      { tool: "wipe" },
    ] as const;
    const researcher: Script = [
      { calls: [{ tool: "wipe" }] },
      ({ results }) => `Found ${JSON.stringify(results[0]?.content)}`,
    ];
    await testAgent(
      defineAgent({ model: bedrock(CLAUDE), tools: () => tools }),
      {
        script: [{ calls }, "Done."],
        config: { agents: { researcher: inner, reviewer: { model: bedrock(CLAUDE) } } },
        subAgents: { researcher, reviewer: ["Fine."] },
        tools: { audit: () => "Audited.", wipe: () => "Wiped." },
      },
      async (chat) => {
        await chat.ask("Go.");
        const told = chat.sent[1]?.results.map(({ content }) => JSON.stringify(content));
        expect(told).toEqual([/Found .*Wiped/, /Fine/, /Audited/, /Wiped/].map((text) => expect.stringMatching(text)));
      },
    );
  });

  test("names the sub-agent whose script is missing", async () => {
    const boss = defineAgent({ model: bedrock(CLAUDE), tools: { research: agentTool({ model: bedrock(CLAUDE) }) } });
    const script = [{ calls: [{ tool: "research", input: { task: "Go." } }] }, "Done."] as const;
    await expect(testAgent(boss, { script }, (chat) => chat.ask("Go."))).rejects.toThrow('subAgents["research"]');
  });

  test("runs as the chosen variant and actor, behind the guardrail, whatever the environment says", async () => {
    vi.stubEnv("OUTLAST_REDIS_URL", "not a URL").stubEnv("TEMPORAL_NAMESPACE", "production");
    const guarded = defineAgent({
      model: bedrock(CLAUDE, { guardrail: { id: "g1", version: "1" } }),
      variants: { warm: { weight: 0, instructions: ({ actor }) => `Be warm to ${actor.id}.` } },
    });
    const options = {
      script: ["Hi Mika."],
      variant: "warm",
      actor: { id: "u1", token: "t1" },
      guardrail: { mask: ["Mika"] },
    };
    await testAgent(guarded, options, async (chat) => {
      expect((await chat.ask("Hi")).text).toBe("Hi {NAME}.");
      expect(chat.sent[0]?.system).toContain("Be warm to u1.");
    }).finally(() => vi.unstubAllEnvs());
  });
});

test.each([
  [{ script: "Hi." }, "testAgent.script: expected an array"],
  [{ script: [], tool: {} }, 'unknown option "tool"'],
  [{ script: [], tools: { wether: () => 1 } }, 'testAgent.tools: the agent has no "wether". It has: weather, refund.'],
  [{ script: [], variant: "warm" }, 'testAgent.variant: the agent has no "warm". It has: base.'],
  [{ script: [], subAgents: { x: [] } }, 'testAgent.subAgents: the agent has no "x". It has none.'],
  [{ script: [{ txt: "Hi." }] }, 'script.0: unknown option "txt"'],
])("the mistake in %j is named", async (options, message) => {
  await expect(testAgent(agent, options as never, (chat) => chat.ask("Hi"))).rejects.toThrow(message);
});

test("with no server given, it starts one, and the process ends by itself", async () => {
  const { folder } = project({
    "plain.mjs": `
      import { bedrock } from "outlast";
      import { testAgent } from "outlast/testing";
      for (const text of ["One.", "Two."]) {
        await testAgent({ model: bedrock("${CLAUDE}") }, { script: [text] }, async (chat) => console.log((await chat.ask("Hi")).text));
      }`,
  });
  const { finished } = start(process.execPath, ["plain.mjs"], folder, { AWS_ACCESS_KEY_ID: "", AWS_REGION: "" });
  expect(await finished).toEqual({ code: 0, stdout: "One.\nTwo.\n", stderr: "" });
});
