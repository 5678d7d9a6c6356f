// Orders of notes that only a request which timed out, and then arrived or did not, can bring about.
import { expect, test } from "vitest";
import { failure, unknownOutcome } from "../../core/journal/outcome.ts";
import { applyNote, type Holder, type Note, verdictOf, withOutcome } from "../../core/wire/claim.ts";

const now = Date.now();
const holder = (id: string): Holder => ({
  id,
  status: "running",
  workflowId: "agent/c1",
  callId: "call_1_1",
  actor: "u1",
  keepMs: 60_000,
  since: now,
  dueAt: now + 60_000,
});
const take = (id: string): Note => ({ type: "take", holder: holder(id), contender: {} });
const report = (id: string, ...[outcome, source]: [Parameters<typeof withOutcome>[1], Holder["source"]]): Note => ({
  type: "report",
  holder: withOutcome(holder(id), outcome, source),
  late: true,
});
const after = (...notes: Note[]) => notes.reduce(applyNote, []);
const notStarted = report("a", failure("unavailable", "It did not start."), "tool");
const lost = report("a", unknownOutcome("Lost."), "conversation");
const paid = report("a", { status: "ok" }, "tool");

test("an attempt that did not start blocks nothing and is no news, whether its take comes before, after or never", () => {
  for (const notes of [[take("a"), notStarted], [notStarted, take("a")], [notStarted]]) {
    expect(verdictOf(after(...notes), {}, now)).toEqual({ type: "free" });
    expect(after(...notes).filter(({ hasNews }) => hasNews)).toEqual([]);
  }
});

test("an attempt that its conversation has freed is no news when it says itself that it did not start", () => {
  const freed = report("a", failure("unavailable", "Its worker stopped."), "conversation");
  const holders = after(take("a"), freed, take("b"), notStarted);
  expect(holders.map(({ id, status, hasNews }) => [id, status, hasNews])).toEqual([
    ["a", "free", undefined],
    ["b", "running", undefined],
  ]);
});

test("an attempt that was given up before its take cannot take", () => {
  expect(after(lost, take("a"))).toMatchObject([{ status: "unknown" }]);
});

test("the tool's word stands, in whichever order it and the others' arrive", () => {
  const denied = report("a", failure("failed", "It did not happen."), "operator");
  for (const notes of [
    [paid, lost, denied],
    [lost, paid, denied],
    [lost, denied, paid],
  ])
    expect(after(take("a"), ...notes, take("b"))).toMatchObject([{ id: "a", status: "done", hasNews: true }]);
});
