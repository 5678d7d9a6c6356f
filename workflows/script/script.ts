// Runs a script. As for a hook, an activity runs the code as far as its next calls, and the workflow makes those as it
// makes the model's. The calls and their outcomes are entries of the open step, so a new run can go on from them.
import { CancellationScope, condition, isCancellation, workflowInfo } from "@temporalio/workflow";
import { hashOf } from "../../core/base/hash.ts";
import { jsonBytes } from "../../core/base/json.ts";
import { COUNTS, SIZES } from "../../core/base/sizes.ts";
import { callsOf, type EntryOf } from "../../core/journal/entries.ts";
import { type CallError, failure, type Outcome, refusal, withNote } from "../../core/journal/outcome.ts";
import type { ScriptSpec, ToolSpec } from "../../core/journal/spec.ts";
import { isHandedBack, markOf } from "../../core/wire/activities.ts";
import type { ScriptResult, ScriptTask } from "../../core/wire/script.ts";
import { activityFailure, offerActivity } from "../activities.ts";
import { deliverResult } from "../calls/attempts.ts";
import type { KnownCall } from "../calls/call.ts";
import { limitOpenEffects } from "../calls/effects.ts";
import { NOT_STARTED } from "../calls/not-started.ts";
import { recordOutcome } from "../calls/outcome.ts";
import { childOf } from "../children/children.ts";
import { TurnStop } from "../errors.ts";
import { summaryOf } from "../operator/summaries.ts";
import { wantsRollover } from "../rollover/gate.ts";
import { actorOf, type Conversation, specOf, tokenOf } from "../state.ts";
import { checkBudgets } from "../step/limits.ts";
import { openCalls, openReplyOf, openRequests, stepEntries } from "../step/open-step.ts";
import { addToTally, doneOf, noteOf, type Tally } from "./tally.ts";

/** What a rollover carries of a script, besides its open calls. */
export interface ScriptState {
  /** The outcome of `admitCall`, with the arguments if they were repaired or edited. */
  admitted: Pick<Outcome, "input" | "mends">;
  now: number;
  made: number;
  /** Outcomes have come that its code has not been given. */
  hasNews: boolean;
  /** Once this is set the code runs no more, and the script ends when its open calls have. */
  error?: CallError | undefined;
  tally: Tally;
}

type Inner = EntryOf<"script_call">;
type MakeCall = (conversation: Conversation, known: KnownCall) => Promise<Outcome>;

/** A run may have to read all the script's earlier outcomes first. */
const READ_MS = 10 * 60_000;
const ATTEMPTS = 10;
/** Far past a rollover, and well short of the history at which Temporal would end the run. */
const LONGEST_HISTORY = { events: 25_000, bytes: 25 * 1024 * 1024 };
const CANCELLED: CallError = { kind: "cancelled", message: "The script was cancelled." };

/** `admitted` is unset in a run that resumes the script. */
export function runScript(
  conversation: Conversation,
  known: KnownCall,
  { admitted, makeCall }: { admitted: Outcome | undefined; makeCall: MakeCall },
): Promise<Outcome> {
  const { turn, call } = known;
  const script = turn.scripts?.[call.id] ?? {
    admitted: { input: admitted?.input, mends: admitted?.mends },
    // Unlike the clock, this stays the same through a reset, and when the model sends a script again.
    now: conversation.state.toldTimeAt,
    made: 0,
    hasNews: true,
    tally: { counts: [], done: [], others: [] },
  };
  turn.scripts = { ...turn.scripts, [call.id]: script };
  return new ScriptRun(conversation, known, { script, makeCall }).outcome();
}

class ScriptRun {
  readonly #conversation: Conversation;
  readonly #known: KnownCall;
  readonly #script: ScriptState;
  readonly #makeCall: MakeCall;
  /** The calls that have no outcome, oldest first, each with its mark. */
  readonly #open = new Map<Inner, string>();
  readonly #started = new Set<Inner>();
  /** A run pauses for a rollover only once it has ended a call, or a short history would let it end none. */
  #hasMoved = false;

  constructor(conversation: Conversation, known: KnownCall, own: { script: ScriptState; makeCall: MakeCall }) {
    this.#conversation = conversation;
    this.#known = known;
    this.#script = own.script;
    this.#makeCall = own.makeCall;
    const open = new Set(openCalls(conversation));
    const asked = new Set(stepEntries(conversation, "request").map(({ request }) => request.callId));
    for (const inner of stepEntries(conversation, "script_call")) {
      const { id, tool, input } = inner.call;
      if (inner.parentCallId !== known.call.id || !open.has(id)) continue;
      this.#open.set(inner, markOf(tool, input));
      // An earlier run took it as far as a request or a child, and it goes on from there.
      if (asked.has(id) || childOf(conversation, id)) this.#start(inner);
    }
  }

  async outcome(): Promise<Outcome> {
    const script = this.#script;
    for (;;) {
      this.#stopIfDue();
      const isPaused = this.#isPaused();
      const hasFreeSlot = !isPaused && this.#startCalls();
      if (script.error && this.#open.size === 0)
        return this.#reported(failure(script.error.kind, script.error.message));
      if (script.error || !hasFreeSlot || (!script.hasNews && this.#open.size > 0)) {
        await this.#wait(isPaused);
        continue;
      }
      const { wants, end } = await this.#runCode();
      if (end && "returned" in end) {
        const input = script.admitted.input ?? this.#known.call.input;
        return this.#reported(await deliverResult(this.#conversation, this.#known, { input, result: end.returned }));
      }
      script.error = end?.error;
      this.#record(wants);
    }
  }

  #reported(outcome: Outcome): Outcome {
    const { admitted, tally } = this.#script;
    const note = noteOf(tally, outcome.error !== undefined);
    return { ...(note ? withNote(outcome, note) : outcome), ...admitted, done: doneOf(tally) };
  }

  #isPaused(): boolean {
    return this.#conversation.gate.isClosed || (this.#hasMoved && wantsRollover(this.#conversation));
  }

  /** Once the turn is cancelled or has spent a budget, no further call starts. */
  #stopIfDue(): void {
    const error = this.#reasonToStop();
    if (!error) return;
    this.#script.error ??= error;
    const outcome = error.kind === "cancelled" ? NOT_STARTED : refusal(error.message);
    for (const inner of this.#unstarted()) this.#end(inner, outcome);
  }

  #reasonToStop(): CallError | undefined {
    const { turn } = this.#known;
    if (turn.cancelled) return CANCELLED;
    const { historyLength, historySize } = workflowInfo();
    if (historyLength > LONGEST_HISTORY.events || historySize > LONGEST_HISTORY.bytes)
      return { kind: "failed", message: "The conversation is too large to go on with this script." };
    try {
      checkBudgets(this.#conversation, turn);
      return undefined;
    } catch (stop) {
      if (stop instanceof TurnStop) return { kind: "failed", message: stop.failure.message };
      throw stop;
    }
  }

  /** Starts calls in order, up to `limits.parallelCalls` that wait for no request. False if there is no place left. */
  #startCalls(): boolean {
    const asking = new Set(openRequests(this.#conversation).map(({ callId }) => callId));
    const working = [...this.#started].filter(({ call }) => !asking.has(call.id)).length;
    let free = specOf(this.#conversation).limits.parallelCalls - working;
    for (const inner of this.#unstarted()) {
      if (free <= 0) break;
      if (this.#followsEqualCall(inner)) continue;
      this.#start(inner);
      free -= 1;
    }
    return free > 0;
  }

  #unstarted(): Inner[] {
    return [...this.#open.keys()].filter((inner) => !this.#started.has(inner));
  }

  /** The same `once` effect goes second, and so needs no approval if the first ran. */
  #followsEqualCall(inner: Inner): boolean {
    const tool = inner.nth ? this.#toolOf(inner) : undefined;
    if (tool?.effect !== "once" || tool.policy.repeatable || tool.runs?.in === "agent") return false;
    return [...this.#started].some((other) => this.#open.get(other) === this.#open.get(inner));
  }

  #toolOf({ call, tool }: Inner): ToolSpec | undefined {
    return tool ?? specOf(this.#conversation).tools.find(({ name }) => name === call.tool);
  }

  #start(inner: Inner): void {
    this.#started.add(inner);
    void this.#outcomeOf(inner).then((outcome) => this.#end(inner, outcome));
  }

  async #outcomeOf(inner: Inner): Promise<Outcome> {
    const { call, error, nth = 0, again } = inner;
    const tool = this.#toolOf(inner);
    if (error || !tool) return failure(error?.kind ?? "unknown_tool", error?.message ?? "There is no such tool.");
    if (call.problem) return failure("invalid_arguments", call.problem);
    const { turn, place } = this.#known;
    // The script waits for the result, so the call never goes on in the background.
    const runs = tool.runs && "afterMs" in tool.runs ? { ...tool.runs, afterMs: undefined } : tool.runs;
    const seed = hashOf(place.seed, call.tool, call.input, nth);
    const own = { at: place.at, seed, room: SIZES.stepResults, script: { again } };
    return this.#makeCall(this.#conversation, { turn, call, tool: { ...tool, runs }, place: own });
  }

  #end(inner: Inner, outcome: Outcome): void {
    const { turn } = this.#known;
    const { call, parentCallId } = inner;
    this.#open.delete(inner);
    this.#started.delete(inner);
    this.#hasMoved = true;
    this.#script.hasNews = true;
    addToTally(this.#script.tally, call, this.#toolOf(inner)?.effect ?? "read", outcome);
    limitOpenEffects(turn);
    recordOutcome(this.#conversation, { turn, call: { ...call, parentCallId } }, outcome);
  }

  /** Until the journal changes. For so long the script starts nothing, so a rollover need not wait for it. */
  async #wait(isPaused: boolean): Promise<void> {
    const { journal, resting } = this.#conversation;
    const { turn, call } = this.#known;
    const [{ seq }, { cancelled }] = [journal.head, turn];
    resting.set(call.id, { seq, callIds: [call.id, ...this.#unstarted().map((inner) => inner.call.id)] });
    const hasChanged = (): boolean =>
      journal.head.seq !== seq || turn.cancelled !== cancelled || (isPaused && !this.#isPaused());
    await CancellationScope.nonCancellable(() => condition(hasChanged));
    resting.delete(call.id);
  }

  /** A failure to run the code ends the script, and not its turn. */
  async #runCode(): Promise<ScriptResult> {
    const conversation = this.#conversation;
    const { tool } = this.#known;
    const failed = (cause: string): ScriptResult => ({
      wants: [],
      end: { error: { kind: "unavailable", message: `The script could not go on: ${cause}` } },
    });
    const options = {
      graceMs: specOf(conversation).deployGraceMs,
      summary: summaryOf(tool.name),
      startToCloseTimeout: (tool.runs as ScriptSpec).timeMs + READ_MS,
      retry: { maximumAttempts: ATTEMPTS, maximumInterval: "1m" },
    } as const;
    try {
      const result = await conversation.gate.inSlot(Infinity, () => {
        this.#script.hasNews = false;
        return offerActivity("outlast.script", this.#task(), options);
      });
      return isHandedBack(result) ? failed(result.handedBack) : result;
    } catch (error) {
      return isCancellation(error) ? { wants: [], end: { error: CANCELLED } } : failed(activityFailure(error).message);
    }
  }

  #task(): ScriptTask {
    const conversation = this.#conversation;
    const { turn, call, place } = this.#known;
    const { tools, search } = specOf(conversation);
    // The open calls of a step's scripts are together no more than one reply could hold, so a rollover can carry them.
    const isScript = (name: string): boolean => tools.some((tool) => tool.name === name && tool.runs?.in === "script");
    const scripts = callsOf(openReplyOf(conversation)).filter(({ tool }) => isScript(tool)).length;
    return {
      agent: conversation.state.agent,
      actor: actorOf(conversation),
      token: search && tokenOf(conversation),
      turn: turn.id,
      telemetry: turn.telemetry,
      callId: call.id,
      reply: place.at,
      input: this.#script.admitted.input,
      at: conversation.journal.head,
      now: this.#script.now,
      seed: place.seed,
      room: {
        calls: Math.ceil(COUNTS.callsInReply / scripts) - this.#open.size,
        bytes: Math.floor(SIZES.reply / scripts) - jsonBytes([...this.#open.keys()]),
      },
    };
  }

  #record(wants: ScriptResult["wants"]): void {
    const conversation = this.#conversation;
    const { turn, call } = this.#known;
    const { calls, scriptCalls } = specOf(conversation).limits;
    const limit = scriptCalls ?? calls;
    const used = scriptCalls ? (turn.scriptCalls ?? 0) : turn.calls + callsOf(openReplyOf(conversation)).length;
    const inScripts = Object.values(turn.scripts ?? {}).reduce((sum, { made }) => sum + made, 0);
    const left = Math.max(0, limit - used - inScripts);
    for (const { line: _, ...wanted } of wants.slice(0, left)) {
      const inner = conversation.journal.append(turn.id, { type: "script_call", parentCallId: call.id, ...wanted });
      this.#open.set(inner, markOf(inner.call.tool, inner.call.input));
      this.#script.made += 1;
    }
    if (wants.length <= left) return;
    const where = wants[left]?.line ? ` at line ${wants[left].line}` : "";
    const message = `The script was stopped${where}: this turn has used its ${limit} calls. Answer with what you have.`;
    this.#script.error ??= { kind: "refused", message };
  }
}
