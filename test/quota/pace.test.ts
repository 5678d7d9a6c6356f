import { bedrock, openaiCompatible } from "outlast";
import { expect, test } from "vitest";
import { Pace } from "../../activities/quota/pace.ts";
import { quotaTokens } from "../../models/quota-tokens.ts";
import { CLAUDE } from "../support/harness.ts";

const START = 1e12;

interface Provider {
  from: number;
  seconds: number;
  perSecond: number;
  /** It also throttles every so manyth request, whatever the rate. */
  strayEvery?: number;
}

/** Sends all that the pace allows for some time, to a provider that takes `perSecond` in any second. */
function flood(pace: Pace, { from, seconds, perSecond, strayEvery = Infinity }: Provider) {
  const taken: number[] = [];
  let throttled = 0;
  for (let now = START + from * 1000; now < START + (from + seconds) * 1000; now += 5) {
    pace.learned.update(now, 1);
    if (pace.isOn && now < pace.nextAt) continue;
    pace.take(1, now);
    const isStray = (taken.length + throttled + 1) % strayEvery === 0;
    const isTaken = !isStray && perSecond > 0 && now - (taken.at(-perSecond) ?? 0) >= 1000;
    if (isTaken) taken.push(now);
    else throttled += 1;
    pace.learned.end(pace.learned.begin(`run-${now}`, now), isTaken ? "taken" : "throttled", { now, workers: 1 });
  }
  return { used: taken.length / (perSecond * seconds), throttled: throttled / (throttled + taken.length) };
}

test.for([2, 20])("a rate of %i a second is learned, and again when it is raised or lowered", (perSecond) => {
  const pace = new Pace({});
  for (const [index, factor] of [1, 4, 1].entries()) {
    const { used, throttled } = flood(pace, { from: index * 600, seconds: 600, perSecond: perSecond * factor });
    expect(used).toBeGreaterThan(0.9);
    expect(throttled).toBeLessThan(0.15);
  }
});

test("pacing ends when demand does, and when the provider takes nothing, which is an outage", () => {
  const [rested, refused] = [new Pace({}), new Pace({})];
  for (const pace of [rested, refused]) flood(pace, { from: 0, seconds: 30, perSecond: 5 });
  expect(rested.isOn).toBe(true);
  rested.learned.update(START + 100_000, 1);
  flood(refused, { from: 30, seconds: 125, perSecond: 0 });
  expect([rested.isOn, refused.isOn]).toEqual([false, false]);
  expect([rested, refused].map(({ learned }) => learned.isDown(START + 155_000))).toEqual([false, true]);
});

test.for([5, 20, 90])("after %i s in which nothing got through, the rate comes back", (seconds) => {
  const pace = new Pace({});
  flood(pace, { from: 0, seconds: 0.01, perSecond: 10 });
  flood(pace, { from: 1, seconds, perSecond: 0 });
  expect(pace.isOn).toBe(true);
  expect(flood(pace, { from: 1 + seconds, seconds: 120, perSecond: 10 }).used).toBeGreaterThan(0.5);
});

test.for([5, 10])("throttles of one request in %i, at any rate, do not bring the work to a halt", (strayEvery) => {
  expect(flood(new Pace({}), { from: 0, seconds: 300, perSecond: 10, strayEvery }).used).toBeGreaterThan(0.6);
});

test("first throttles with nothing taken yet hold requests for a moment, and start no pacing", () => {
  const pace = new Pace({});
  flood(pace, { from: 0, seconds: 0.1, perSecond: 0 });
  expect([500, 5000].map((ms) => pace.learned.isUnsure(START + ms))).toEqual([true, false]);
  expect(pace.isOn).toBe(false);
});

test("one conversation's throttles start no pacing", () => {
  const { learned } = new Pace({});
  for (const outcome of ["taken", "throttled", "throttled", "throttled"] as const)
    learned.end(learned.begin("only", START), outcome, { now: START, workers: 1 });
  learned.update(START, 1);
  expect(learned.record.rate).toBeUndefined();
});

test("a token quota is kept to, whatever the estimates, and open requests hold their maxTokens", () => {
  const pace = new Pace({ tokensPerMinute: 60_000 });
  let used = 0;
  for (let index = 0; pace.nextAt < START + 600_000; index++) {
    const { charged } = pace.take(100, Math.max(START, pace.nextAt));
    const counted = index % 7 === 0 ? 3000 : 300;
    pace.reserve({ tokens: 100, maxTokens: 4000, charged })(counted);
    used += counted;
  }
  expect(used / 600_000).toBeGreaterThan(0.9);
  expect(used / 600_000).toBeLessThan(1);

  const settle = pace.reserve({ tokens: 100, maxTokens: 40_000, charged: 100 });
  expect(pace.hasRoom).toBe(false);
  settle(100);
  expect(pace.hasRoom).toBe(true);
});

test("what short first messages cost with their instructions is not scaled up for a long conversation", () => {
  const pace = new Pace({ tokensPerMinute: 60_000 });
  pace.reserve({ tokens: 3, maxTokens: 4000, charged: undefined })(1000);
  expect([3, 800].map((tokens) => pace.take(tokens, START).charged)).toEqual([1000, 1300]);
});

test.for([
  [bedrock(CLAUDE), 160],
  [bedrock("us.anthropic.claude-3-7-sonnet-20250219-v1:0"), 160],
  [bedrock("us.anthropic.claude-3-5-haiku-20241022-v1:0"), 120],
  [bedrock("us.amazon.nova-pro-v1:0"), 120],
  [openaiCompatible("claude-sonnet-4-5", { baseURL: "http://127.0.0.1:1/v1" }), 120],
] as const)("tokens are counted as Bedrock does: %#", ([model, counted]) => {
  const usage = { inputTokens: 100, outputTokens: 10, cacheReadTokens: 1000, cacheWriteTokens: 10 };
  expect(quotaTokens(model, usage)).toBe(counted);
});
