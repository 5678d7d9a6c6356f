import type { Json } from "../base/json.ts";
import { clip } from "../base/text.ts";
import type { Request } from "../journal/request.ts";
import type { Usage } from "../journal/usage.ts";
import type { CallMoment, MomentBody, StepMoment, Times } from "./timeline-types.ts";

/** A headline and the lines under it. None has a line break, so no text can pass for another line. */
export interface Told {
  head: string;
  lines: string[];
  tone?: "user" | "bad" | "wait" | "quiet";
}

const SPEAKERS = { request: "user", steer: "user, steering", withdrawn: "user, withdrawn", outlast: "Outlast" };
export const WAITS_FOR = { approval: "an approval", unknown: "someone to settle its outcome", result: "a result" };

/** Each text and each value is cut to `length`. */
export function tell(moment: MomentBody, length: number): Told {
  const text = (whole: string): string => oneLine(whole, length);
  switch (moment.type) {
    case "agent": {
      const variant = moment.variant ? `, variant ${moment.variant}` : "";
      return told(`agent: ${moment.models.join(", then ")}, ${counted(moment.tools, "tool")}${variant}`, "quiet");
    }
    case "message": {
      const files = moment.attachments.map((name) => `attached: ${name}`);
      return told(`${SPEAKERS[moment.role]}: ${text(moment.text)}`, "user", files);
    }
    case "step":
      return tellStep(moment, length);
    case "model_retry": {
      const { model, attempt, error, usage, nextModel, retryAt } = moment;
      const next = `next: ${nextModel} at ${retryAt.slice(0, 19)}Z`;
      return told(`attempt ${attempt} of ${model} failed: ${text(error)}`, "wait", [usage && usageLine(usage), next]);
    }
    case "call":
      return tellCall(moment, length);
    case "hook_call": {
      const { hook, tool, status, error } = moment;
      return told(`${hook} called ${tool}: ${status}`, error ? "bad" : "quiet", [error && text(error.message)]);
    }
    case "late_outcome":
      if (moment.error) return told(`${moment.tool} is no longer unknown: ${text(moment.error.message)}`, "bad");
      return told(`${moment.tool} did succeed after all: ${jsonLine(moment.result, length)}`);
    case "request":
      return told(requestLine(moment.request), "wait", [moment.request.reason && text(moment.request.reason)]);
    case "decision": {
      const { requestId, verdict, by, reason } = moment.decision;
      return told(`${requestId} ${verdict} by ${by}${reason ? `: ${text(reason)}` : ""}`, "wait");
    }
    case "notice":
      return told(`Outlast told the model: ${text(moment.text)}`, "quiet");
    case "warning":
      return told(`warning: ${text(moment.text)}`, "bad");
    case "compaction":
      return told(`older context was ${moment.method === "window" ? "dropped" : "summarised"}`, "quiet");
    case "turn_retry":
      return told("the turn is retried", "user");
    case "turn_end": {
      const { steps, usage, time, error } = moment;
      const head = `turn ${error ? `ended as ${error.reason}` : "answered"} after ${counted(steps, "step")}`;
      return told(head, error ? "bad" : "quiet", [error && text(error.message), timesLine(time), usageLine(usage)]);
    }
  }
}

function tellStep(step: StepMoment, length: number): Told {
  const { number, ms, attempts, usage, stop, text, correction, calls } = step;
  const notes = [attempts > 1 && `attempt ${attempts}`, stop !== "end" && `stopped: ${stop}`];
  return told(
    [`step ${number}: ${elapsed(ms)}`, usageLine(usage), !step.primary && step.model, ...notes]
      .filter(Boolean)
      .join(", "),
    undefined,
    [
      text && `says: ${oneLine(text, length)}`,
      ...calls.map(({ tool, input }) => `calls ${tool} ${jsonLine(input, length)}`),
      correction && `corrected: ${oneLine(correction, length)}`,
    ],
  );
}

function tellCall(call: CallMoment, length: number): Told {
  const { tool, callId, status, error, result, ms, waitedMs, attempts = 1, failures = [], mends = [] } = call;
  if (status === "running") return told(`${tool} goes on in the background (${callId})`, "wait");
  const notes = [
    waitedMs > 0 && `waited ${elapsed(waitedMs)}`,
    attempts > 1 && `${attempts} attempts`,
    call.cached && "cached",
    call.fallback && "a fallback",
  ];
  const head = [`${tool}: ${status} in ${elapsed(ms)}`, ...notes].filter(Boolean).join(", ");
  const retried = attempts > 1 || !error ? failures : [];
  return told(`${head} (${callId})`, error && "bad", [
    ...mends.map((mend) => `mended: ${oneLine(mend, length)}`),
    ...retried.map((failure) => `attempt ${failure.attempt} failed: ${oneLine(failure.error, length)}`),
    error ? `${error.kind}: ${oneLine(error.message, length)}` : `returned ${jsonLine(result ?? null, length)}`,
  ]);
}

export function requestLine({ id, kind, agent, tool, expiresAt }: Request): string {
  return `${tool}${agent ? `, of the sub-agent ${agent},` : ""} waits for ${WAITS_FOR[kind]} until ${expiresAt} (${id})`;
}

export function usageLine(usage: Usage): string {
  const { inputTokens, outputTokens, cacheReadTokens, cacheWriteTokens, cost, estimated } = usage;
  const cached = cacheReadTokens > 0 ? ` (${grouped(cacheReadTokens)} cached)` : "";
  const tokens = `${grouped(inputTokens + cacheReadTokens + cacheWriteTokens)} tokens in${cached}, ${grouped(outputTokens)} out`;
  const line = cost === undefined ? tokens : `${tokens}, cost ${cost.toFixed(cost > 0 && cost < 0.001 ? 6 : 4)}`;
  return estimated ? `${line} (estimated)` : line;
}

export function timesLine({ totalMs, modelMs, toolMs, waitMs }: Times): string {
  return `${elapsed(totalMs)}: model ${elapsed(modelMs)}, tools ${elapsed(toolMs)}, waiting ${elapsed(waitMs)}`;
}

function elapsed(ms: number): string {
  if (ms < 1000) return `${Math.round(ms)} ms`;
  const [amount, unit] =
    ms < 120_000 ? [ms / 1000, "s"] : ms < 7_200_000 ? [ms / 60_000, "min"] : [ms / 3_600_000, "h"];
  return `${amount.toFixed(1)} ${unit}`;
}

export function counted(amount: number, noun: string): string {
  return `${grouped(amount)} ${noun}${amount === 1 ? "" : "s"}`;
}

export function oneLine(text: string, length: number): string {
  return clip(text, length).replace(/\s+/g, " ").trim();
}

export function jsonLine(value: Json, length: number): string {
  return clip(JSON.stringify(value) ?? "null", length);
}

function told(head: string, tone?: Told["tone"], lines: (string | undefined)[] = []): Told {
  const flat = (line: string): string => line.replace(/[\n\r\v\f\x85\u2028\u2029]/g, " ");
  return { head: flat(head), tone, lines: lines.flatMap((line) => (line ? flat(line) : [])) };
}

function grouped(amount: number): string {
  return String(Math.round(amount)).replace(/\B(?=(\d{3})+$)/g, ",");
}
