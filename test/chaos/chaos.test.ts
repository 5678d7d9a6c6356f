import { describe, expect, test } from "vitest";
import { runChaos } from "./run.ts";
import { SCENARIOS } from "./scenarios.ts";

const short = { seed: 1, rounds: 1, limitMs: 360_000 };

describe("a short chaos run", { timeout: 480_000 }, () => {
  test("keeps every promise under each kind of fault", async () => {
    const faults = [
      "kill -9 before the mark",
      "kill -9 after the effect",
      "SIGSTOP after the mark",
      "SIGTERM after the effect",
      "server restart",
    ] as const;
    const { breaches, figures } = await runChaos({ ...short, faults, conversations: Object.keys(SCENARIOS).length });

    expect(breaches).toEqual([]);
    const dealt = [...faults, "cancel", "model throttle", "model cut", "model reset"].map((name) => `fault: ${name}`);
    expect(Object.keys(figures)).toEqual(expect.arrayContaining([...dealt, "once calls: ok, ran", "audit records"]));
  });

  test("fails once the write-ahead mark is taken out", async () => {
    const faults = ["kill -9 after the effect"] as const;
    const { breaches } = await runChaos({ ...short, faults, conversations: 1, withoutMark: true });

    expect(breaches).toContainEqual(expect.stringMatching(/took effect 2 times|ran, and is reported as/));
  });
});
