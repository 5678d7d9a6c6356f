import { setTimeout as delay } from "node:timers/promises";
import { Deadline, timedOut, untilAborted } from "../../core/base/abort.ts";
import { DEFAULTS } from "../../core/base/defaults.ts";
import { ToolError, UnavailableError } from "../../core/base/errors.ts";
import { type Json, jsonBytes } from "../../core/base/json.ts";
import { READ_RESULT } from "../../core/base/names.ts";
import { causeOf, clip, formatBytes } from "../../core/base/text.ts";
import { type Attachment, MEDIA_LIMITS, type StoredAttachment } from "../../core/define/attachment.ts";
import { failure, type Outcome, withNote } from "../../core/journal/outcome.ts";
import { ownResultOf, type Whole } from "../../core/wire/undo.ts";
import { attachmentName, attachmentProblem, storeAttachment } from "../../stores/attachments.ts";
import { parseJson } from "../arguments.ts";
import { type Call, toolDeadline } from "../call.ts";
import { validate } from "../schema/index.ts";
import { cutJson } from "./cut.ts";
import { toJson } from "./to-json.ts";

/** A result as JSON, before any limit. */
export type Shaped = {
  forModel: Json;
  /** The tool's own result. Set only if `forModel` differs: it came from `toModel`, or has an MCP server's text added. */
  whole?: Json;
  attachments: Attachment[];
};

/** Bytes set aside for the notes and the fields around a result. */
const OVERHEAD_BYTES = 512;
/** The time limit for the guardrail, and for storage. A cancel does not abort them, so the result is still recorded. */
const SERVICE_MS = 15_000;
const STORAGE_PAUSE_MS = 250;

/** Caches a result. It is called only for one that was delivered, and that no guardrail masked or blocked. */
type Keep = (shaped: Shaped) => Promise<void>;

/** A result with words beside it. The model reads both, and code that expects the result gets that alone. */
export class ResultWithText {
  readonly result: Json;
  readonly content: string[];

  constructor(result: Json, content: string[]) {
    this.result = result;
    this.content = content;
  }
}

/** Checks what a tool returned, makes JSON of it and delivers it. The tool has run, so no failure here is retried. */
export async function shapeResult(call: Call, returned: unknown, keep?: Keep): Promise<Outcome> {
  const { output, undo } = call.tool;
  const { result, content } = returned instanceof ResultWithText ? returned : { result: returned, content: undefined };
  const checked = output ? await validate(output, result) : { ok: true as const, value: result };
  const outcome = checked.ok
    ? await presentResult(call, { value: checked.value, content }, keep)
    : badResult(`its result does not match its output schema. ${checked.problem}`);
  if (!undo || call.task.hook) return outcome;
  return {
    ...outcome,
    undo: { result: await keepForUndo(call, toJson(checked.ok ? checked.value : result).json, outcome) },
  };
}

/** An undo needs all of the result, whatever the model was shown of it. */
async function keepForUndo(call: Call, json: Json, outcome: Outcome): Promise<Whole | "outcome" | undefined> {
  const kept = ownResultOf(outcome);
  // A blob of a result that was only cut has all of it, and so has one of a result that `toModel` stood in for.
  if (kept && ("blob" in kept || JSON.stringify(kept.json) === JSON.stringify(json))) return "outcome";
  if (jsonBytes(json) <= call.task.room - OVERHEAD_BYTES - jsonBytes(outcome)) return { json };
  const blob = await store(call, json);
  return blob === undefined ? undefined : { blob };
}

async function presentResult(
  call: Call,
  { value, content }: { value: unknown; content: string[] | undefined },
  keep: Keep | undefined,
): Promise<Outcome> {
  const { toModel } = call.tool;
  const { json: whole, attachments } = toJson(value);
  let shaped: Shaped = { forModel: whole, attachments };
  if (toModel) {
    try {
      const deadline = toolDeadline({ ...call, signal: new AbortController().signal });
      const { callId, input } = call.task;
      const summary = toJson(await deadline.run(() => toModel(value as never, { callId, input })));
      shaped = { forModel: summary.json, whole, attachments: summary.attachments };
    } catch (error) {
      if (error instanceof ToolError)
        return badResult(`it reported an error: ${await guardCause(call, causeOf(error))}`);
      call.logDetail("warn", "toModel threw", causeOf(error), error);
      return badResult(`its result could not be summarised: ${causeOf(error)}`);
    }
  } else if (content) shaped = { forModel: toJson({ result: whole, content }).json, whole, attachments: [] };
  return deliverResult(call, shaped, keep);
}

function badResult(problem: string): Outcome {
  return failure("bad_result", `The tool ran, but ${problem}`);
}

/** Fits a result into its limits: the model gets what fits, and the rest goes to storage if there is any. */
export async function deliverResult(call: Call, shaped: Shaped, keep?: Keep): Promise<Outcome> {
  if (call.task.hook) return forHook(call, shaped, keep);
  if (call.task.script) return forScript(call, shaped, keep);
  const maxBytes = call.task.room - OVERHEAD_BYTES;
  const limit = Math.min(call.tool.maxResultBytes ?? DEFAULTS.tool.maxResultBytes, call.task.room);
  const isCut = jsonBytes(shaped.forModel) > limit;
  const result = isCut ? cutJson(shaped.forModel, limit - OVERHEAD_BYTES).json : shaped.forModel;

  // Nothing of a masked or blocked result goes to storage or to the cache.
  const guarded = await guardResult(call, result, limit);
  if (guarded)
    return isCut && guarded.status === "ok" ? withNote({ ...guarded, cut: true }, "The result was cut.") : guarded;

  let outcome: Outcome = { status: "ok", result };
  if (isCut) outcome = await keepCut(call, shaped.forModel, outcome);
  outcome = await attach(call, shaped.attachments, outcome, maxBytes);
  if (shaped.whole !== undefined)
    Object.assign(outcome, await keepWhole(call, shaped.whole, maxBytes - jsonBytes(outcome)));
  await keep?.(shaped);
  return outcome;
}

/** A hook gets the whole result or none, since it may save back what it read. */
async function forHook({ task }: Call, shaped: Shaped, keep?: Keep): Promise<Outcome> {
  const { forModel, whole = forModel } = shaped;
  const bytes = jsonBytes(whole);
  if (bytes > task.room)
    return badResult(`its result has ${formatBytes(bytes)}, and the hook has room for ${formatBytes(task.room)}.`);
  await keep?.(shaped);
  return { status: "ok", result: whole };
}

/** A script gets all of a result or none. The model writes it, so it sees no more than `toModel` and the guardrail allow. */
async function forScript(call: Call, shaped: Shaped, keep?: Keep): Promise<Outcome> {
  const { room } = call.task;
  const { forModel, whole = forModel } = shaped;
  const result = call.tool.toModel ? forModel : whole;
  const bytes = jsonBytes(result);
  if (bytes > room) return badResult(`its result has ${formatBytes(bytes)}, and a script takes ${formatBytes(room)}.`);
  const guarded = await guardResult(call, result, Infinity);
  // A mask over a number leaves text that is no JSON.
  if (guarded?.status === "ok" && (typeof guarded.result !== typeof result || jsonBytes(guarded.result) > room))
    return badResult("a guardrail masked its result, so that a script cannot read it. Call the tool yourself.");
  if (guarded) return guarded;
  await keep?.(shaped);
  const own = result === whole ? {} : await keepWhole(call, whole, room - OVERHEAD_BYTES - bytes);
  return { status: "ok", result, ...own };
}

/** The outcome, if the guardrail changes it. */
async function guardResult({ guard }: Call, result: Json, limit: number): Promise<Outcome | undefined> {
  if (!guard) return undefined;
  try {
    const verdict = await inTime((signal) => guard(JSON.stringify(result), "result", signal));
    if (verdict.action === "pass") return undefined;
    if (verdict.action === "blocked") return badResult(`a guardrail blocked its result: ${clip(verdict.text, 500)}`);
    return {
      status: "ok",
      result: cutJson(parseJson(verdict.text), limit).json,
      note: "A guardrail masked part of it.",
    };
  } catch (error) {
    return badResult(`the guardrail could not check its result, which is withheld: ${causeOf(error)}`);
  }
}

/** What a tool threw, as the model may read it. It can quote whatever the tool had fetched. */
export async function guardCause({ guard }: Call, cause: string): Promise<string> {
  const verdict = guard && (await inTime((signal) => guard(cause, "result", signal)).catch(() => null));
  if (verdict === null) return "Its error is withheld, since the guardrail could not check it.";
  if (!verdict || verdict.action === "pass") return cause;
  return verdict.action === "masked" ? clip(verdict.text, 500) : "A guardrail blocked its error.";
}

async function keepCut(call: Call, whole: Json, outcome: Outcome): Promise<Outcome> {
  const cut = `The result has ${formatBytes(jsonBytes(whole))} and was cut.`;
  const blob = await store(call, whole);
  if (!blob)
    return withNote({ ...outcome, cut: true }, `${cut} The rest was not kept, since OUTLAST_STORAGE is unset or down.`);
  const note = `${cut} To read all of it, call ${READ_RESULT} with ref "${blob}".`;
  return withNote({ ...outcome, whole: { blob }, pageable: true }, note);
}

async function keepWhole(call: Call, whole: Json, maxBytes: number): Promise<Pick<Outcome, "whole" | "cut">> {
  const bytes = jsonBytes(whole);
  const inline = call.stores.blobs ? Math.min(maxBytes, DEFAULTS.tool.maxResultBytes) : maxBytes;
  const blob = bytes > inline && (await store(call, whole));
  if (blob) return { whole: { blob }, cut: false };
  const limit = Math.max(256, maxBytes);
  return { whole: { json: cutJson(whole, limit).json }, cut: bytes > limit };
}

async function store({ stores: { blobs }, workflowId, task, log }: Call, json: Json): Promise<string | undefined> {
  if (!blobs) return undefined;
  const put = (): Promise<string> => blobs.put(workflowId, Buffer.from(JSON.stringify(json)), task.actor);
  try {
    return await inTime((signal) => throughOutage(signal, put));
  } catch (error) {
    log("warn", `The whole result could not be stored: ${causeOf(error)}`);
    return undefined;
  }
}

async function throughOutage<T>(signal: AbortSignal, write: () => Promise<T>): Promise<T> {
  for (;;) {
    try {
      return await write();
    } catch (error) {
      if (!(error instanceof UnavailableError)) throw error;
      await delay(STORAGE_PAUSE_MS, undefined, { signal });
    }
  }
}

async function attach(call: Call, files: readonly Attachment[], outcome: Outcome, maxBytes: number): Promise<Outcome> {
  if (files.length === 0) return outcome;
  const home = { blobs: call.stores.blobs, workflowId: call.workflowId, actor: call.task.actor };
  const attachments: StoredAttachment[] = [];
  const problems: string[] = [];
  let free = maxBytes - jsonBytes(outcome);
  const deadline = new Deadline().in(SERVICE_MS, () => timedOut("storage did not answer"));
  const add = async (file: Attachment): Promise<string | undefined> => {
    if (attachments.length >= MEDIA_LIMITS.image.count) return `a result takes ${MEDIA_LIMITS.image.count} at most`;
    const stored = await throughOutage(deadline.signal, () => storeAttachment(file, home));
    if (jsonBytes(stored) > free) return "it does not fit in the conversation unless OUTLAST_STORAGE is set";
    free -= jsonBytes(stored);
    attachments.push(stored);
    return undefined;
  };
  for (const file of files) {
    const problem = attachmentProblem(file) ?? (await untilAborted(deadline.signal, add(file)).catch(causeOf));
    if (problem) problems.push(`${JSON.stringify(attachmentName(file))} is left out: ${problem}.`);
  }
  deadline.clear();
  const attached = { ...outcome, attachments: [...attachments] };
  return problems.length > 0 ? withNote(attached, clip(problems.join(" "), 400)) : attached;
}

function inTime<T>(work: (signal: AbortSignal) => Promise<T>): Promise<T> {
  return new Deadline().in(SERVICE_MS, () => timedOut(`No answer within ${SERVICE_MS / 1000} s.`)).run(work);
}
