import { readdir, rm } from "node:fs/promises";
import { describe, expect, test } from "vitest";
import { TEST_ALL } from "../support/long.ts";
import { missingFrom } from "./figures.ts";
import { runChaos } from "./run.ts";
import { SCENARIOS } from "./scenarios.ts";

const short = { seed: 1, rounds: 1, patienceMs: 360_000 };

describe("a short chaos run", { timeout: 480_000 }, () => {
  test("keeps every promise under each kind of fault", async () => {
    const faults = [
      "kill -9 before the mark",
      "kill -9 after the effect",
      "SIGSTOP after the mark",
      "SIGTERM after the effect",
      "restart of Temporal",
    ] as const;
    const { breaches, figures, folder } = await runChaos({ ...short, faults });

    expect(breaches, `See ${folder}`).toEqual([]);
    const mishaps = [
      "cancel",
      "model throttle",
      "model cut",
      "model reset",
      "resend, interrupt",
      "reset into a call",
    ].map((name) => `mishap: ${name}`);
    const seen = [...faults.map((name) => `fault: ${name}`), ...mishaps, "once calls: ok, ran", "audit records"];
    expect(
      [...seen, "claims", "once calls: already done", "settled from the list: ran", "histories replayed"].filter(
        (what) => !figures[what],
      ),
    ).toEqual([]);
    expect(missingFrom(figures, { hasPostgres: false })).toEqual(
      expect.arrayContaining(["calls that succeeded: pay_mcp", "fault: restart of S3"]),
    );
  });

  test.runIf(TEST_ALL)(
    "fails once the write-ahead mark is taken out, and keeps the evidence (set TEST_ALL=1)",
    async () => {
      const faults = ["kill -9 after the effect"] as const;
      const { breaches, folder } = await runChaos({ ...short, faults, conversations: 1, without: ["mark"] });
      const kept = await readdir(folder, { recursive: true });
      await rm(folder, { recursive: true });

      expect(breaches).toContainEqual(expect.stringMatching(/took effect 2 times|ran, and is reported as/));
      expect(kept).toEqual(expect.arrayContaining(["timeline.log", "ledger.jsonl", "histories/agent-c0.1.binpb"]));
    },
  );

  test.runIf(TEST_ALL)("fails once claims are taken out, with no fault at all (set TEST_ALL=1)", async () => {
    const scenarios = [SCENARIOS.repeats!];
    const { breaches, folder } = await runChaos({
      ...short,
      faults: [],
      scenarios,
      conversations: 1,
      without: ["claim"],
    });
    await rm(folder, { recursive: true });

    expect(breaches).toContain("no effect repeats: pay c0m0.pay took effect 3 times");
  });
});
