import { join } from "node:path";
import { expect, test } from "vitest";
import { evaluate } from "../../examples/concierge/calculator.ts";
import { REPO, start } from "../support/cli.ts";
import { TEST_ALL } from "../support/long.ts";

/** What `npm start` runs after its build, which here would replace dist/ under the other tests. */
const demo = (...args: string[]) =>
  start(join(REPO, "node_modules/.bin/jiti"), ["examples/concierge/demo.ts", ...args], REPO).finished;

test.runIf(TEST_ALL)(
  "the demo backs off, survives kill -9, cancels once, and exits without a terminal (set TEST_ALL=1)",
  {
    timeout: 180_000,
  },
  async () => {
    const { code, stdout } = await demo();
    const story = [
      "The model is scripted",
      "attempt 1 failed, backing off. The weather service answered 503",
      "attempt 2 failed",
      "ok +cancel_reservation",
      "kill -9 \\d+",
      "Your refund is 9600 yen",
      "Cancellations in the ledger: 1 ",
      "http://127.0.0.1:\\d+/namespaces/default/workflows/concierge%2Fdemo",
    ];
    expect(stdout).toMatch(new RegExp(story.join(".*"), "s"));
    expect(code).toBe(0);
  },
);

test("the calculator does arithmetic, and runs no code", () => {
  expect(["0.1 + 0.2", "2 + 3 * -4", "(12000 - 500) * 0.8", "8 / 4 / 2"].map(evaluate)).toEqual([0.3, -10, 9200, 1]);
  for (const text of ["process.exit()", "1 +", "(1", "1 2", "1 / 0"])
    expect(() => evaluate(text)).toThrow(/Unexpected|zero/);
});
