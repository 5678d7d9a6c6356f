import { ConfigError } from "../../core/base/errors.ts";
import { excessIn } from "../../core/base/input-limits.ts";
import { canonicalJson, isJsonObject, type Json, jsonBytes } from "../../core/base/json.ts";
import { clip, formatBytes } from "../../core/base/text.ts";
import { CallFailedError, HOOK_LIMITS, type HookContext } from "../../core/define/hooks.ts";
import type { HookCall, MadeCall } from "../../core/wire/hooks.ts";

const LONGEST_NAME = 200;

/**
 * Runs a hook's function. A call that has been made gives its recorded outcome. Any other never settles: it ends the
 * run, together with the calls that began beside it.
 */
export function replayHook(
  made: readonly MadeCall[],
  hook: (call: HookContext["call"]) => unknown,
): Promise<{ returned: unknown } | { wants: HookCall[] }> {
  const unmatched = new Set(made);
  const wants: HookCall[] = [];

  return new Promise((resolve, reject) => {
    const stop = (): void => resolve({ wants: [...wants] });
    const answer = async (...given: Parameters<HookContext["call"]>): Promise<unknown> => {
      try {
        const call = callOf(...given);
        const earlier = findRecord(call, unmatched, made);
        if (earlier) return resultOf(earlier);
        if (call.key === undefined || !wants.some((other) => isSame(other, call))) wants.push(call);
        checkLimits([...made, ...wants]);
        setImmediate(stop);
      } catch (mistake) {
        // The function must not be able to catch this, and go on as if the call had failed.
        reject(mistake);
      }
      return new Promise(() => {});
    };
    const call = (...given: Parameters<HookContext["call"]>): Promise<unknown> => {
      const answered = answer(...given);
      // A failed call that the hook does not await would otherwise bring the worker down.
      answered.catch(() => {});
      return answered;
    };
    Promise.resolve()
      .then(() => hook(call as HookContext["call"]))
      .then((returned) => (wants.length > 0 ? stop() : resolve({ returned })), reject);
  });
}

function callOf(name: string, input: unknown = {}, { key }: { key?: string } = {}): HookCall {
  const isShort = (text: unknown): boolean => typeof text === "string" && text.length <= LONGEST_NAME;
  if (!isShort(name) || !isJsonObject(input) || (key !== undefined && !isShort(key))) {
    const rule = `a tool's name, an object of arguments and perhaps { key }, each text within ${LONGEST_NAME} characters`;
    throw new ConfigError(`call takes ${rule}.`);
  }
  const excess = excessIn(input);
  if (excess) throw new ConfigError(`call: the object of arguments ${excess}.`);
  return { name, input: JSON.parse(JSON.stringify(input)) as Json, key };
}

/** The record of this call, if it has been made. It throws if unsure, since a guess could repeat an effect or lose one. */
function findRecord(call: HookCall, unmatched: Set<MadeCall>, made: readonly MadeCall[]): MadeCall | undefined {
  if (call.key !== undefined) return made.find((earlier) => isSame(earlier, call));
  const candidates = [...unmatched].filter(({ name, key }) => name === call.name && key === undefined);
  const same = candidates.find((earlier) => isSame(earlier, call));
  if (same) unmatched.delete(same);
  if (same || candidates.length === 0) return same;
  throw new ConfigError(
    `It called ${clip(call.name, 128)} with other arguments when it ran again. A hook runs again after each call: ` +
      "take the time from startedAt, or name the call, as in call(tool, input, { key }).",
  );
}

function isSame(a: HookCall, b: HookCall): boolean {
  if (a.name !== b.name || a.key !== b.key) return false;
  return a.key !== undefined || canonicalJson(a.input) === canonicalJson(b.input);
}

function resultOf(made: MadeCall): Promise<Json> {
  const { result = null, error } = settlementOf(made.name, made);
  return error ? Promise.reject(error) : Promise.resolve(structuredClone(result));
}

/**
 * What a hook's or a script's call resolves or rejects with. Such code may run again for the same message, as after a
 * reset, and must then go on with what its first call returned.
 */
export function settlementOf(
  tool: string,
  { status, result, error }: Pick<MadeCall, "status" | "result" | "error">,
): { result?: Json; error?: CallFailedError } {
  const hasResult = !error || (error.kind === "already_done" && result !== undefined);
  return hasResult ? { result: result ?? null } : { error: new CallFailedError(tool, status, error) };
}

function checkLimits(calls: readonly HookCall[]): void {
  if (calls.length <= HOOK_LIMITS.calls && jsonBytes(calls) <= HOOK_LIMITS.bytes) return;
  const limits = `${HOOK_LIMITS.calls} calls, with ${formatBytes(HOOK_LIMITS.bytes)} of arguments and results in all`;
  throw new ConfigError(`A hook may make ${limits}. Move the work into a tool.`);
}
