import { expect, test } from "vitest";
import { NO_USAGE } from "../../core/journal/usage.ts";
import { openRequestsOf } from "../../gateway/page/state/call.ts";
import { backgroundCallsOf, callsOf, EMPTY_THREAD, speakersOf, threadAfter } from "../../gateway/page/state/thread.ts";

const threadOf = (...events: any[]) => threadAfter(EMPTY_THREAD, events);
const started = (turn: string) => ({ type: "turn_started", turn, messageId: turn, text: turn, attachments: [] });
const ended = (turn: string) => ({ type: "turn_ended", turn, usage: NO_USAGE });
const delta = (turn: string, text: string) => ({ type: "text_delta", turn, step: 1, text });
const call = (type: string, turn: string, more = {}) => ({ type, turn, callId: "c1", tool: "find", ...more });
const asked = (turn: string, more = {}) => ({
  type: "request_opened",
  turn,
  request: { id: "r1", kind: "approval", callId: "c1", tool: "find", input: { n: 2 }, ...more },
});

test("a reset withdraws the draft, and the reply has the last word", () => {
  const writing = threadOf(started("a"), delta("a", "Lost"), { type: "text_reset", turn: "a" }, delta("a", "Ke"));
  expect(writing.turns[0]!.draft?.text).toBe("Ke");
  const [turn] = threadAfter(writing, [{ type: "model_replied", turn: "a", text: "Kept", reasoning: "" } as any]).turns;
  expect(turn).toMatchObject({ draft: undefined, parts: [{ kind: "message" }, { kind: "reply", text: "Kept" }] });
});

test("a stream leaves earlier turns untouched, so they are not drawn again", () => {
  const before = threadOf(started("a"), ended("a"), started("b"));
  expect(threadAfter(before, [delta("b", "x") as any]).turns[0]).toBe(before.turns[0]);
});

test("a withdrawn message does not end the turn that is running", () => {
  const { turns } = threadOf(started("a"), delta("a", "x"), started("b"), ended("b"), delta("a", "y"));
  expect(turns).toMatchObject([{ isRunning: true, draft: { text: "xy" } }, { isRunning: false }]);
});

test("a call in the background finishes on its own card, during a later turn", () => {
  const first = [started("a"), call("call_started", "a"), call("call_backgrounded", "a"), ended("a")];
  const woken = { ...started("b"), automatic: true };
  const { turns } = threadOf(...first, woken, call("call_finished", "b", { status: "ok", result: 1 }));
  expect(turns[1]).toMatchObject({ isRunning: true, parts: [{ kind: "note", text: "b" }] });
  expect(turns.map(callsOf)).toMatchObject([[{ status: "ok", result: 1 }], []]);
  expect(turns[0]!.isRunning).toBe(false);
});

test("attempts that a resumed stream repeats are counted once", () => {
  const retries = [1, 2, 1, 2].map((attempt) => call("call_retrying", "a", { attempt, error: "Busy." }));
  const { turns } = threadOf(started("a"), call("call_started", "a"), ...retries);
  expect(callsOf(turns[0]!)[0]!.failures.map(({ attempt }) => attempt)).toEqual([1, 2]);
});

test("a card takes the mended arguments of its own request, but not those of a sub-agent's", () => {
  const inputAfter = (request: object) =>
    callsOf(threadOf(call("call_started", "a", { input: { n: "2" } }), request).turns[0]!)[0]!.input;
  expect(inputAfter(asked("a"))).toEqual({ n: 2 });
  expect(inputAfter(asked("a", { agent: "helper" }))).toEqual({ n: "2" });
});

test("a request whose call began in a gap can still be answered, and unknown events change nothing", () => {
  const thread = threadOf({ type: "gap", turn: "", entries: 9 }, asked("a"), { type: "novel", turn: "z" });
  expect(thread.turns.map((turn) => callsOf(turn).flatMap(openRequestsOf).length)).toEqual([0, 1]);
  const answered = threadAfter(thread, [{ type: "request_answered", turn: "a", requestId: "r1" } as any]);
  expect(callsOf(answered.turns[1]!).flatMap(openRequestsOf)).toEqual([]);
});

test("an edit takes its turns off the page, and their late results do not bring them back", () => {
  const said = (type: string, turn: string, messageId = turn) => ({ type, turn, messageId, text: "", attachments: [] });
  const shown = (...events: object[]) =>
    threadAfter(EMPTY_THREAD, events as never).turns.map(({ id, parts }) => [id, parts.length]);
  const turns = [said("turn_started", "m1"), said("turn_steered", "m1", "s1"), said("turn_started", "m2")];
  const late = { type: "call_finished", turn: "m2", callId: "call_9_1", tool: "pay", status: "ok", attachments: [] };
  const edit = (messageId: string) => [said("turns_replaced", "m3", messageId), said("turn_started", "m3"), late];
  expect(shown(...turns, ...edit("m1"))).toEqual([["m3", 1]]);
  expect(shown(...turns, ...edit("s1"))).toEqual([
    ["m1", 1],
    ["m3", 1],
  ]);
});

test("a turn waits for its model's quota only until the model replies", () => {
  const waiting = threadOf(started("a"), { type: "model_queued", turn: "a" });
  const replied = threadAfter(waiting, [{ type: "model_replied", turn: "a", text: "", reasoning: "" } as any]);
  expect([waiting, replied].map(({ turns }) => turns[0]!.isQueued)).toEqual([true, false]);
});

test("a call that is undone after all loses its note that it was not", () => {
  const undo = (type: string, tool: string, more = {}) => call(type, "a", { tool, input: { n: 1 }, ...more });
  const first = [started("a"), call("call_started", "a"), undo("call_not_undone", "find", { reason: "running" })];
  const { parts } = threadOf(...first, undo("call_undone", "own_tool"), undo("call_undone", "find")).turns[0]!;
  expect(parts.slice(1)).toMatchObject([
    { kind: "call", status: "undone" },
    { kind: "undo", tool: "own_tool", reason: undefined },
    { kind: "undo", tool: "find", reason: undefined },
  ]);
});

test("a background call from before the loaded turns can be stopped until it ends or its turn is replaced", () => {
  const listed = [{ callId: "c1", tool: "find", turn: "old" }];
  const after = (...events: object[]) => backgroundCallsOf(threadOf(started("a"), ...events), listed).length;
  expect([after(), after(call("call_progress", "old", { text: "Half." }))]).toEqual([1, 1]);
  expect(after(call("call_started", "a", { input: {} }), call("call_backgrounded", "a"))).toBe(1);
  expect(after(call("call_finished", "a", { status: "ok" }))).toBe(0);
  expect(backgroundCallsOf({ ...EMPTY_THREAD, replaced: ["old"] }, listed)).toEqual([]);
});

test("who speaks is worked out from the handoffs that are loaded, or else from who has the conversation", () => {
  const handed = (cause: string) => ({ type: "handed_off", turn: "b", from: "x", to: "y", cause });
  const speakers = (...events: object[]) => speakersOf(threadOf(started("a"), started("b"), ...events), "y").join("");
  expect([speakers(), speakers(handed("call")), speakers(handed("edit"))]).toEqual(["yyy", "xxy", "yyy"]);
});

test("a turn that a wake-up starts shows its message, and has the list of wake-ups read again", () => {
  const set = { type: "wakeup_set", turn: "a", wakeup: { id: "w", message: "Ask again." } };
  const { turns, wakeupEvents } = threadOf(started("a"), set, ended("a"), { ...started("w"), automatic: true });
  expect([turns[1]!.parts, wakeupEvents]).toEqual([[{ kind: "note", text: "Wake-up: Ask again." }], 2]);
});

test("a script's call remembers its script through its request and its end", () => {
  const [begun, done] = [call("call_started", "a", { parentCallId: "s" }), call("call_finished", "a")];
  const { turns } = threadOf(started("a"), call("call_started", "a", { callId: "s" }), begun, asked("a"), done);
  expect(callsOf(turns[0]!).map(({ parentCallId }) => parentCallId)).toEqual([undefined, "s"]);
});
