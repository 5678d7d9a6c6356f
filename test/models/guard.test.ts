import { type Agent, bedrock, defineConfig, openaiCompatible } from "outlast";
import { describe, expect, test } from "vitest";
import { openModel } from "../../models/index.ts";
import { CLAUDE, failure, NOVA, onBedrock, PATIENT } from "./support.ts";

const guardrail = { id: "abc123", version: "1" };
const { signal } = new AbortController();

async function guarded() {
  const policy = { block: ["a raw turnip"], mask: ["Mary", "Mary Jane Watson", "Alice"] };
  const { mock, model } = await onBedrock([], { guardrail, server: { guardrail: policy } });
  const guard = (await openModel(model)).guard!;
  return { mock, check: (text: string, until = signal) => guard(text, "result", until) };
}

const masked = (text: string) => ({ action: "masked", text: text.replace(/Mary Jane Watson|Alice/g, "{NAME}") });

describe("a text over ApplyGuardrail's limit", () => {
  test.each(["word ", "x", "😀"])("hides nothing at a split of %j", async (filler) => {
    const { mock, check } = await guarded();
    const around = (words: string, at: number) =>
      filler.repeat(Math.floor(at / filler.length)) + words + filler.repeat(3000);
    expect(await check(around("", 60_000))).toEqual({ action: "pass" });
    for (const at of [24_986, 24_995, 24_999, 49_993]) {
      expect(await check(around("a raw turnip", at))).toMatchObject({ action: "blocked" });
      const text = around("Mary Jane Watson", at);
      expect(await check(text)).toEqual(masked(text));
    }
    expect(mock.refusals).toEqual([]);
  });

  test.each([
    ["prose", "Mary Jane Watson ".repeat(4000)],
    ["JSON", JSON.stringify(Array.from({ length: 2000 }, (_, id) => ({ id, name: "Mary Jane Watson" })))],
    ["one word", `ab${"Alice".repeat(6000)}`],
  ])("is masked throughout, as %s", async (_, text) => {
    expect(await (await guarded()).check(text)).toEqual(masked(text));
  });

  test("is not passed if every split would unmask a part", async () => {
    const { mock, check } = await guarded();
    const secret = "k".repeat(1900);
    mock.guardrail.mask = [secret];
    expect((await failure(check(`${"x".repeat(23_400)}${secret}${"x".repeat(3000)}`))).message).toContain("no split");
  });
});

test("a throttle is waited out, until the caller gives up", async () => {
  const { mock, check } = await guarded();
  mock.guardrail.throttles = 1;
  expect(await check("Alice")).toEqual(masked("Alice"));
  expect(mock.requests).toHaveLength(2);

  mock.guardrail.throttles = 100;
  const [control, reason] = [new AbortController(), new Error("late")];
  const outcome = check("Alice", control.signal).catch((error) => error);
  await expect.poll(() => mock.requests.length, PATIENT).toBeGreaterThan(2);
  control.abort(reason);
  expect(await outcome).toBe(reason);
});

describe("an agent's guardrail", () => {
  const [first, bare] = [bedrock(CLAUDE, { guardrail }), bedrock(NOVA)];
  const elsewhere = bedrock(NOVA, { region: "eu-west-1", guardrail: { id: "def456", version: "2" } });
  const local = openaiCompatible("qwen", { baseURL: "http://localhost:11434/v1" });

  test.each([
    [{ model: [first, bare] }, /model: bedrock:.*nova.* without the guardrail.*Give it a guardrail too/],
    [{ model: [bare, first] }, /nova.* without the guardrail/],
    [{ model: [first, elsewhere, local] }, /openai:qwen .*Only a bedrock\(\) model/],
    [{ model: first, variants: { b: { weight: 0, model: bare } } }, /variants\.b\.model: /],
    [{ model: bare, variants: { b: { weight: 5, model: [first, bare] } } }, /variants\.b\.model: /],
  ])("may not leave a model out (%#)", (agent, message) => {
    expect(() => defineConfig({ agents: { agent } })).toThrow(message);
  });

  test.each<Agent>([
    { model: [first, elsewhere], variants: { b: { weight: 5, instructions: "Hi." } } },
    { model: bare, variants: { b: { weight: 5, model: first } } },
  ])("may differ between models, and be tried on a variant alone (%#)", (agent) => {
    expect(defineConfig({ agents: { agent } }).agents.agent).toBe(agent);
  });
});
