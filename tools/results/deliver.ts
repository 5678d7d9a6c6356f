import { setTimeout as delay } from "node:timers/promises";
import { Deadline, timedOut, untilAborted } from "../../core/base/abort.ts";
import { DEFAULTS } from "../../core/base/defaults.ts";
import { UnavailableError } from "../../core/base/errors.ts";
import { type Json, jsonBytes } from "../../core/base/json.ts";
import { READ_RESULT } from "../../core/base/names.ts";
import { causeOf, clip, formatBytes } from "../../core/base/text.ts";
import { type Attachment, MEDIA_LIMITS, type StoredAttachment } from "../../core/define/attachment.ts";
import { type Outcome, withNote } from "../../core/journal/outcome.ts";
import { attachmentName, attachmentProblem, storeAttachment } from "../../stores/attachments.ts";
import { parseJson } from "../arguments.ts";
import type { Call } from "../call.ts";
import { cutJson } from "./index.ts";
import { badResult, type Shaped } from "./shape.ts";

/** For the notes and the fields around a result. */
const OVERHEAD_BYTES = 512;
/** For each of the guardrail and storage. A result is worth delivering even to a cancelled turn, so no abort applies. */
const SERVICE_MS = 15_000;
const STORAGE_PAUSE_MS = 250;
const MASKED = "A guardrail masked part of it.";

/** Fits a result into its limits: the model gets what fits, and the rest goes to storage if there is any. */
export async function deliver(call: Call, shaped: Shaped): Promise<Outcome> {
  if (call.task.hook) return forHook(call, shaped);
  const room = call.task.room - OVERHEAD_BYTES;
  const limit = Math.min(call.tool.maxResultBytes ?? DEFAULTS.tool.maxResultBytes, call.task.room);
  const isCut = jsonBytes(shaped.forModel) > limit;
  const result = isCut ? cutJson(shaped.forModel, limit - OVERHEAD_BYTES).json : shaped.forModel;

  const guarded = await guardResult(call, result, limit);
  if (guarded)
    return isCut && guarded.status === "ok" ? withNote({ ...guarded, cut: true }, "The result was cut.") : guarded;

  let outcome: Outcome = { status: "ok", result };
  if (isCut) outcome = await keepCut(call, shaped.forModel, outcome);
  outcome = await attach(call, shaped.attachments, outcome, room);
  if (shaped.whole === undefined) return outcome;
  return { ...outcome, ...(await keepWhole(call, shaped.whole, room - jsonBytes(outcome))) };
}

/** A hook gets the whole result or none, since it may save back what it read. */
function forHook({ task }: Call, { forModel, whole = forModel }: Shaped): Outcome {
  if (jsonBytes(whole) <= task.room) return { status: "ok", result: whole };
  return badResult(
    `its result has ${formatBytes(jsonBytes(whole))}, and the hook has room for ${formatBytes(task.room)}.`,
  );
}

/** Nothing of a masked or blocked result is kept anywhere. */
export function mayBeKept({ status, note }: Outcome): boolean {
  return status === "ok" && !note?.includes(MASKED);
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
      note: MASKED,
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

async function keepWhole(call: Call, whole: Json, room: number): Promise<Pick<Outcome, "whole" | "cut">> {
  const bytes = jsonBytes(whole);
  const inline = call.stores.blobs ? Math.min(room, DEFAULTS.tool.maxResultBytes) : room;
  const blob = bytes > inline && (await store(call, whole));
  if (blob) return { whole: { blob }, cut: false };
  const limit = Math.max(256, room);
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

async function attach(call: Call, files: readonly Attachment[], outcome: Outcome, room: number): Promise<Outcome> {
  if (files.length === 0) return outcome;
  const home = { blobs: call.stores.blobs, workflowId: call.workflowId, actor: call.task.actor };
  const attachments: StoredAttachment[] = [];
  const problems: string[] = [];
  let free = room - jsonBytes(outcome);
  const deadline = new Deadline().in(SERVICE_MS, () => timedOut("storage did not answer"));
  const keep = async (file: Attachment): Promise<string | undefined> => {
    if (attachments.length >= MEDIA_LIMITS.image.count) return `a result takes ${MEDIA_LIMITS.image.count} at most`;
    const stored = await throughOutage(deadline.signal, () => storeAttachment(file, home));
    if (jsonBytes(stored) > free) return "it does not fit in the conversation unless OUTLAST_STORAGE is set";
    free -= jsonBytes(stored);
    attachments.push(stored);
    return undefined;
  };
  for (const file of files) {
    const problem = attachmentProblem(file) ?? (await untilAborted(deadline.signal, keep(file)).catch(causeOf));
    if (problem) problems.push(`${JSON.stringify(attachmentName(file))} is left out: ${problem}.`);
  }
  deadline.clear();
  const attached = { ...outcome, attachments: [...attachments] };
  return problems.length > 0 ? withNote(attached, clip(problems.join(" "), 400)) : attached;
}

function inTime<T>(work: (signal: AbortSignal) => Promise<T>): Promise<T> {
  return new Deadline().in(SERVICE_MS, () => timedOut(`No answer within ${SERVICE_MS / 1000} s.`)).run(work);
}
