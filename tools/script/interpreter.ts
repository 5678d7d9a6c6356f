// One script in QuickJS, compiled to WebAssembly. What it does depends only on its code and on the order of the
// settlements that it is given, so a worker that starts it again brings it to the same point.
import variant from "@jitl/quickjs-wasmfile-release-sync";
import {
  newQuickJSWASMModuleFromVariant,
  newVariant,
  type QuickJSContext,
  type QuickJSHandle,
  type QuickJSSyncVariant,
} from "quickjs-emscripten-core";
import { clip, formatBytes, headWithin } from "../../core/base/text.ts";
import { SET_UP } from "./globals.ts";
import {
  type Ending,
  outOfTime,
  type Progress,
  SCRIPT_LIMITS,
  type ScriptStart,
  type Settlement,
  type Wanted,
} from "./protocol.ts";
import { bodyOf, SourceError } from "./source.ts";

type Memory = { buffer: ArrayBuffer };
declare const WebAssembly: { Memory: new (pages: { initial: number; maximum: number }) => never };

const PAGE_BYTES = 64 * 1024;
const FIRST_PAGES = 256;
/** The memory grows by 5% or more at a time, so it may stop short of its limit. */
const FULL_BYTES = 0.9 * SCRIPT_LIMITS.memoryBytes;
const STACK_BYTES = 1024 * 1024;
const FILE = "script.js";
const LINE = /script\.js:(\d+)/;
/** A script that has failed gets this long to say why. */
const DESCRIBE_MS = 1000;
const NO_MEMORY = `The script ran out of its ${formatBytes(SCRIPT_LIMITS.memoryBytes)} of memory.`;

type Limit = { why: string; kind: "time" | "other"; line?: number | undefined };

export class Interpreter {
  readonly #vm: QuickJSContext;
  readonly #memory: Memory;
  readonly #start: ScriptStart;
  readonly #guest: QuickJSHandle;
  /** The promise of what the script returns. */
  #root: QuickJSHandle | undefined;
  #wants: Wanted[] = [];
  #wantedBytes = 0;
  #calls = 0;
  #settled = 0;
  #printed = "";
  #usedMs = 0;
  #deadline = Infinity;
  #limit: Limit | undefined;

  static async load(start: ScriptStart): Promise<Interpreter> {
    // QuickJS cannot count its own memory in WebAssembly, so the limit is on the memory that it lives in.
    const wasmMemory = new WebAssembly.Memory({
      initial: FIRST_PAGES,
      maximum: SCRIPT_LIMITS.memoryBytes / PAGE_BYTES,
    });
    const limited = newVariant(variant as unknown as QuickJSSyncVariant, { wasmMemory });
    return new Interpreter((await newQuickJSWASMModuleFromVariant(limited)).newContext(), wasmMemory, start);
  }

  private constructor(vm: QuickJSContext, memory: Memory, start: ScriptStart) {
    this.#vm = vm;
    this.#memory = memory;
    this.#start = start;
    vm.runtime.setMaxStackSize(STACK_BYTES);
    vm.runtime.setInterruptHandler(() => this.#interrupts());
    const send = vm.newFunction("send", (tool, json, stack) =>
      vm.newNumber(this.#want(vm.getString(tool), vm.getString(json), lineIn(vm.getString(stack)))),
    );
    const print = vm.newFunction("print", (text) => {
      if (this.#printed.length <= SCRIPT_LIMITS.printedBytes) this.#printed += `${vm.getString(text)}\n`;
    });
    const setUp = vm.unwrapResult(vm.evalCode(SET_UP, "globals.js"));
    const { now, seed, names } = start;
    const given = [send, print, vm.newString(JSON.stringify({ now, seed, names }))];
    this.#guest = vm.unwrapResult(vm.callFunction(setUp, vm.undefined, given));
  }

  /** Starts the script if need be, and gives it the settlements one at a time. Do not call it after an `end`. */
  async advance(settlements: readonly Settlement[]): Promise<Progress> {
    let end: Ending | undefined;
    try {
      if (!this.#root) {
        const body = await bodyOf(this.#start.code);
        end = this.#compute(() => this.#begin(body));
      }
      for (const settlement of settlements) end ??= this.#compute(() => this.#settle(settlement));
    } catch (error) {
      // Any other error has come through QuickJS, which does not survive every failed allocation or deep native call.
      end =
        error instanceof SourceError
          ? this.#failure(error.message, error.line)
          : {
              ...this.#failure(error instanceof RangeError ? "The script nests too deeply." : NO_MEMORY),
              limit: "other",
            };
    }
    const wants = this.#wants;
    [this.#wants, this.#wantedBytes] = [[], 0];
    return { wants, end, usedMs: this.#usedMs };
  }

  /** Each of these two returns what was thrown, if anything. */
  #begin(body: string): QuickJSHandle | undefined {
    const compiled = this.#vm.evalCode(`(async () => {${body}\n})`, FILE, { type: "global" });
    if (compiled.error) return compiled.error;
    const running = this.#vm.callFunction(this.#vm.getProp(this.#guest, "run"), this.#vm.undefined, compiled.value);
    if (!running.error) this.#root = running.value;
    return running.error;
  }

  #settle({ index, isOk, json }: Settlement): QuickJSHandle | undefined {
    const vm = this.#vm;
    const given = [vm.newNumber(index), isOk ? vm.true : vm.false, vm.newString(json)];
    this.#settled += 1;
    const { error } = vm.callMethod(this.#guest, "settle", given);
    for (const handle of given) handle.dispose();
    return error;
  }

  /** Does `work`, and then all that it has set off. */
  #compute(work: () => QuickJSHandle | undefined): Ending | undefined {
    const { runtime } = this.#vm;
    const startedAt = performance.now();
    this.#deadline = startedAt + this.#start.timeMs - this.#usedMs;
    let thrown = work();
    while (!thrown && runtime.hasPendingJob() && !this.#mustStop()) thrown = runtime.executePendingJobs(100).error;
    this.#usedMs += performance.now() - startedAt;

    const state = this.#root && this.#vm.getPromiseState(this.#root);
    thrown ??= state?.type === "rejected" ? state.error : undefined;
    if (thrown || this.#limit) return this.#failureFor(thrown);
    if (this.#settled < this.#calls) {
      if (state?.type === "fulfilled") state.value.dispose();
      return undefined;
    }
    this.#printUnhandled();
    return state?.type === "fulfilled"
      ? this.#returned(state.value)
      : this.#failure("The script waits for a promise that nothing will settle.");
  }

  /** It goes first, where no cut can take it. The script's own result stands, since it may have expected the failure. */
  #printUnhandled(): void {
    const vm = this.#vm;
    this.#deadline = performance.now() + DESCRIBE_MS;
    const found = vm.callMethod(this.#guest, "unhandled");
    if (found.error) return;
    const [count, message, stack] = JSON.parse(vm.getString(found.value)) as [number, string, string];
    if (count === 0) return;
    const what =
      count === 1
        ? "A promise failed, and nothing awaited it"
        : `${count} promises failed, and nothing awaited them. The first`;
    this.#printed = `${what}: ${this.#failure(message, lineIn(stack)).failed}\n${this.#printed}`;
  }

  #returned(json: QuickJSHandle): Ending {
    const vm = this.#vm;
    if (vm.typeof(json) !== "string") return { returned: undefined, printed: this.#output() };
    const { returnedBytes } = SCRIPT_LIMITS;
    const text = vm.getNumber(vm.getProp(json, "length")) > returnedBytes ? undefined : vm.getString(json);
    if (text && Buffer.byteLength(text) <= returnedBytes) return { returned: text, printed: this.#output() };
    return this.#failure(`The script returned more than ${formatBytes(returnedBytes)}. Return only what you need.`);
  }

  #failureFor(thrown: QuickJSHandle | undefined): Ending {
    const vm = this.#vm;
    if (this.#limit) return { ...this.#failure(this.#limit.why, this.#limit.line), limit: this.#limit.kind };
    this.#deadline = performance.now() + DESCRIBE_MS;
    const described = thrown && vm.callMethod(this.#guest, "describe", [thrown]);
    const [message, stack = ""] =
      described && !described.error ? (JSON.parse(vm.getString(described.value)) as string[]) : [];
    const line = lineIn(stack);
    // With no memory left for an error, QuickJS throws null.
    const isFull = this.#memory.buffer.byteLength > FULL_BYTES;
    const isOutOfMemory =
      message === undefined || message === "InternalError: out of memory" || (message === "It threw null" && isFull);
    return isOutOfMemory ? { ...this.#failure(NO_MEMORY, line), limit: "other" } : this.#failure(message, line);
  }

  #failure(why: string, line?: number): Extract<Ending, { failed: string }> {
    const source = line === undefined ? undefined : this.#start.code.split("\n")[line - 1]?.trim();
    const where = line === undefined ? "" : `\nAt line ${line}${source ? `: ${clip(source, 200)}` : "."}`;
    return { failed: clip(why, 2000) + where, printed: this.#output() };
  }

  #output(): string {
    const kept = headWithin(this.#printed, SCRIPT_LIMITS.printedBytes);
    return kept === this.#printed ? kept.trimEnd() : `${kept}\n[The rest was cut.]`;
  }

  #want(tool: string, json: string, line: number | undefined): number {
    const { maxCalls } = this.#start;
    this.#wantedBytes += tool.length + json.length;
    if (this.#calls >= maxCalls) this.#limit ??= { why: `A script may make ${maxCalls} calls.`, kind: "other", line };
    if (this.#wantedBytes > SCRIPT_LIMITS.argumentBytes) {
      const why = `The arguments of the script's open calls take more than ${formatBytes(SCRIPT_LIMITS.argumentBytes)}.`;
      this.#limit ??= { why, kind: "other", line };
    }
    if (!this.#limit) this.#wants.push({ tool, arguments: json, after: this.#settled, line });
    return this.#calls++;
  }

  /** QuickJS asks this while code runs. The error that it then throws has no stack, so the line is read here. */
  #interrupts(): boolean {
    if (this.#limit) return true;
    const limit = this.#overdue();
    if (!limit) return false;
    this.#deadline = performance.now() + DESCRIBE_MS;
    const stack = this.#vm.callMethod(this.#guest, "stack");
    this.#limit = { ...limit, line: stack.error ? undefined : lineIn(this.#vm.getString(stack.value)) };
    return true;
  }

  #mustStop(): boolean {
    this.#limit ??= this.#overdue();
    return this.#limit !== undefined;
  }

  #overdue(): Limit | undefined {
    return performance.now() > this.#deadline ? { why: outOfTime(this.#start), kind: "time" } : undefined;
  }
}

function lineIn(stack: string): number | undefined {
  return Number(LINE.exec(stack)?.[1]) || undefined;
}
