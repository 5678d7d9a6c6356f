import { expect } from "vitest";
import { projectOf } from "../support/cli.ts";
import { test } from "../support/harness.ts";
import { refunds } from "./refunds.ts";

const POLL = { timeout: 30_000 };

test("requests lists every conversation's, which approve and deny then answer once", async ({ start }) => {
  const setup = refunds();
  const world = await start(setup);
  const cli = projectOf(world);
  const chats = [world.newChat(), world.newChat()];
  const turns = await Promise.all(chats.map((chat) => chat.send("to \u202eevil\x1b[2K")));
  await expect.poll(() => world.client.requests(), POLL).toHaveLength(2);

  const [text, json] = await Promise.all([cli.run(["requests"]), cli.run(["requests", "--json"])]);
  const [first, second] = chats.map(({ workflowId }) => [
    workflowId,
    JSON.parse(json.stdout).find((each: any) => each.workflowId === workflowId).id,
  ]);
  expect(text.stdout).toContain(String.raw`Needs approval: refund {"amount":20,"note":"to \u202eevil\u001b[2K"}`);
  expect(text.stdout).toContain(`outlast approve ${first!.join(" ")}`);

  const rounded = await cli.run(["approve", ...first!, "--input", '{"amount": 5, "order": 9007199254740993}']);
  expect(rounded).toMatchObject({ code: 1, stderr: expect.stringContaining("9007199254740993 cannot be held") });

  const decided = await Promise.all([
    cli.run(["approve", ...first!, "--by", "ana", "--input", '{"amount": 5}']),
    cli.run(["deny", ...second!, "--by", "ben", "--reason", "Too late."]),
  ]);
  expect(decided.map(({ code, stderr }) => [code, stderr])).toEqual([
    [0, ""],
    [0, ""],
  ]);
  const [approved, denied] = await Promise.all(turns.map((turn) => turn.answer()));
  expect(approved!.calls).toMatchObject([{ status: "ok", input: { amount: 5 } }]);
  expect(denied!.text).toMatch(/ben.*Too late/);

  const late = await cli.run(["approve", ...second!]);
  expect(late).toMatchObject({ code: 1, stderr: expect.stringMatching(/^error: .*denied.*ben/) });
  expect(setup.paid).toEqual([5]);
});

test("ask says what its turn waits for, and settle ends the wait", async ({ start }) => {
  const setup = refunds({ onUnknown: "hold" });
  const cli = projectOf(await start(setup));
  const asking = cli.start(["ask", "agent", "Refund me."]);
  const [, ...target] = await asking.sees(/Outcome unknown: refund[\s\S]*?outlast settle (\S+) (\S+) --happened/);

  const undecided = await cli.run(["settle", ...target]);
  expect(undecided).toMatchObject({ code: 1, stderr: "error: Say either --happened or --not-happened.\n" });
  expect((await cli.run(["settle", ...target, "--happened", "--result", '{"receipt": 7}'])).code).toBe(0);
  expect(await asking.finished).toMatchObject({ code: 0, stdout: expect.stringContaining('"receipt":7') });
  expect(setup.paid).toEqual([20]);
});

test("--tenant names the actor's tenant and narrows the lists, and requests comes in pages", async ({ start }) => {
  const world = await start(refunds());
  const cli = projectOf(world);
  await world.newChat({ actor: { id: "u42", tenant: "globex" } }).send("Refund me.");
  await cli.start(["ask", "agent", "Refund me.", "--actor", "u42", "--tenant", "acme"]).sees(/Needs approval/);
  await expect.poll(() => world.client.requests(), POLL).toHaveLength(2);

  const [first, listed] = await Promise.all([
    cli.run(["requests", "--limit", "1"]),
    cli.run(["list", "--actor", "u42", "--tenant", "globex", "--json"]),
  ]);
  expect(first.stdout.match(/\(tenant \w+\)/g)).toEqual(["(tenant acme)"]);
  expect(JSON.parse(listed.stdout)).toMatchObject([{ actor: "u42", tenant: "globex" }]);
  const rest = await cli.run(["requests", "--json", "--after", /--after (\S+)/.exec(first.stderr)![1]!]);
  expect(JSON.parse(rest.stdout)).toMatchObject([{ owner: "u42", tenant: "globex" }]);
});
