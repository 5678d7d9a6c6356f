import { readFileSync } from "node:fs";
import { defineConfig, type Prompt, TurnError } from "outlast";
import { compareVariants, evalTable, replay, replayTable, runEval, saveCase, variantsTable } from "outlast/testing";
import { expect } from "vitest";
import { variantFor } from "../../core/define/variants.ts";
import { test } from "../support/harness.ts";
import { TEST_ALL } from "../support/long.ts";
import { asked, competent, fileIn, results, type Said, scripted, shopTools } from "./support.ts";

/** It handles questions well, and calls a tool that is not there for a refund. */
const careless = (prompt: Prompt): Said => (/refund/i.test(asked(prompt)) ? [["pay_back", {}]] : competent(prompt));
const wordy = (prompt: Prompt): Said => (results(prompt)[0] ? `Good news. ${competent(prompt)}` : competent(prompt));

const CASES = `
results:
  look_up: { state: shipped }
  refund: { state: refunded }
cases:
  - message: Where is A1?
    expect: { calls: [{ tool: look_up, input: { order: A1 } }], answer: shipped }
  - message: Refund B2.
    expect: { calls: [{ tool: refund, input: { order: B2 } }], answer: refunded }
`;

test.runIf(TEST_ALL)(
  "a worse model fails the gate, is located by replay and stands out in the canary, and an equal one passes (set TEST_ALL=1)",
  async ({ start, folder }) => {
    const ran: string[] = [];
    const agent = {
      model: scripted("current", competent),
      variants: {
        equal: { weight: 30, model: scripted("equal", wordy) },
        worse: { weight: 30, model: scripted("worse", careless) },
      },
      tools: shopTools(ran),
      limits: { invalidCalls: 1 },
    };
    const config = defineConfig({ agents: { agent } });
    const { client, settings } = await start({ agent });
    const ids = Array.from({ length: 200 }, (_, index) => `${settings.taskQueue}-${index}`);
    const idsOn = (variant: string) => ids.filter((id) => variantFor(agent, `agent/${id}`, undefined) === variant);

    // A real conversation, which also becomes a case.
    const chat = client.conversation("agent", idsOn("base").at(-1)!);
    await chat.ask("Where is C3?");
    await chat.ask("Then refund C3.");
    const exported = await chat.export();
    const cases = fileIn(folder, "cases.yaml", CASES);
    expect(await saveCase(exported, cases)).toEqual([]);
    expect(readFileSync(cases, "utf8").startsWith(CASES)).toBe(true);
    await expect(saveCase(exported, cases)).rejects.toThrow(/cases\.yaml:11 is a case of agent\/.* already/);
    ran.length = 0;

    const gate = { config, cases, address: settings.address };
    const equal = await runEval({ ...gate, variant: "equal", compare: "base" });
    expect(equal).toMatchObject({ passed: true, reasons: [], comparison: { cases: 3, worse: [] } });
    expect(equal.candidate.figures).toMatchObject({ passed: { value: 1 }, violations: { value: 0 } });
    // As if the baseline were older than the saved case.
    const baseline = { ...equal, candidate: { ...equal.candidate, cases: equal.candidate.cases.slice(0, 2) } };
    const worse = await runEval({ ...gate, variant: "worse", baseline });
    expect(worse).toMatchObject({ passed: false, comparison: { worse: ["Refund B2."] } });
    expect(worse.reasons.map((reason) => reason.split(/ points|,/)[0])).toEqual([
      "1 new or changed case did not pass",
      "Passed is 50",
      "Tool choice is 50",
      "Schema violations is 50",
    ]);
    expect(evalTable(worse)).toContain("tools: it should call refund, and called pay_back");

    expect(await replay(exported, { config, variant: "equal" })).toMatchObject({
      same: true,
      firstDifference: undefined,
    });
    const located = await replay(exported, { config, variant: "worse" });
    expect(located.steps.map(({ status }) => status)).toEqual(["same", "same", "different", "different"]);
    expect(located.steps[2]).toMatchObject({ number: located.firstDifference, message: "Then refund C3." });
    expect(replayTable(located)).toMatch(/✗ step 3: other tools\n +recorded +refund \{"order":"C3"\}\n +now +pay_back/);
    expect(ran).toEqual([]);

    // The report starts at the first conversation on a variant, so the base's come last.
    const traffic = async (variant: string, count: number) => {
      const run = (id: string, index: number) =>
        client
          .run("agent", index < 5 ? "Refund D4." : "Hello!", { id })
          .catch((error) => expect(error).toBeInstanceOf(TurnError));
      await Promise.all(idsOn(variant).slice(0, count).map(run));
    };
    const listed = async () => (await client.list({ agent: "agent", open: false })).length;
    await traffic("worse", 10);
    await traffic("equal", 20);
    await traffic("base", 20);
    await expect.poll(listed).toBe(50);
    const canary = await compareVariants(client, "agent");
    expect(canary.variants).toMatchObject([
      { name: "base", conversations: 20, figures: { failures: { value: 0 }, steps: { value: 1.25 } } },
      { name: "equal", conversations: 20, verdict: "no_clear_difference" },
      { name: "worse", conversations: 10, verdict: "worse", figures: { invalidCalls: { value: 1 } } },
    ]);
    expect(canary.variants[0]!.figures.cost!.value).toBeCloseTo(1.25 * 0.0019, 9);
    expect(variantsTable(canary)).toMatch(/^Failed turns +0% \(0% to 16%\) +50% \(24% to 76%\) .* worse$/m);
  },
);
