import type { Json } from "../base/json.ts";
import { clip } from "../base/text.ts";
import { questionIn, REQUEST_KINDS, type Request } from "../journal/request.ts";
import type { Usage } from "../journal/usage.ts";
import type { CallItem, ItemBody, StepItem, Times } from "./timeline.ts";

/** A timeline item as text. No part has a line break, so text from a user or a model cannot forge a line. */
interface ItemText {
  head: string;
  lines: string[];
  tone?: "user" | "bad" | "wait" | "quiet";
}

const SPEAKERS = { request: "user", steer: "user, steering", withdrawn: "user, withdrawn", outlast: "Outlast" };

/** Describes an item for an operator. Each text and each value in it is cut to `length`. */
export function describeItem(item: ItemBody, length: number): ItemText {
  const text = (whole: string): string => oneLine(whole, length);
  switch (item.type) {
    case "agent": {
      const variant = item.variant ? `, variant ${item.variant}` : "";
      const tools = `${counted(item.tools, "tool")}${item.searches ? ", and more by search" : ""}`;
      return itemText(`agent: ${item.models.join(", then ")}, ${tools}${variant}`, "quiet");
    }
    case "message": {
      const files = item.attachments.map((name) => `attached: ${name}`);
      return itemText(`${SPEAKERS[item.role]}: ${text(item.text)}`, "user", files);
    }
    case "step":
      return describeStep(item, length);
    case "model_retry": {
      const { model, attempt, error, usage, nextModel, retryAt } = item;
      const next = `next: ${nextModel} at ${retryAt.slice(0, 19)}Z`;
      return itemText(`attempt ${attempt} of ${model} failed: ${text(error)}`, "wait", [
        usage && usageLine(usage),
        next,
      ]);
    }
    case "call":
      return describeCall(item, length);
    case "hook_call": {
      const { hook, tool, status, error } = item;
      return itemText(`${hook} called ${tool}: ${status}`, error ? "bad" : "quiet", [error && text(error.message)]);
    }
    case "late_outcome": {
      const { tool, result, error, settledBy } = item;
      const details = [settledBy && `settled by ${text(settledBy)}`];
      if (error) return itemText(`${tool} is no longer unknown: ${text(error.message)}`, "bad", details);
      const shown = result === null ? "" : `: ${jsonLine(result, length)}`;
      return itemText(`${tool} did succeed after all${shown}`, undefined, details);
    }
    case "request": {
      const about = item.request.kind === "question" ? questionIn(item.request).question : item.request.reason;
      return itemText(requestLine(item.request), "wait", [about && text(about)]);
    }
    case "decision": {
      const { requestId, verdict, by, reason } = item.decision;
      return itemText(`${requestId} ${verdict} by ${by}${reason ? `: ${text(reason)}` : ""}`, "wait");
    }
    case "notice":
      return itemText(`Outlast told the model: ${text(item.text)}`, "quiet");
    case "warning":
      return itemText(`warning: ${text(item.text)}`, "bad");
    case "handoff":
      return itemText(`${item.to} takes over from ${item.from}`, "user", [item.reason && text(item.reason)]);
    case "compaction":
      return itemText(`older context was ${item.method === "window" ? "dropped" : "summarised"}`, "quiet");
    case "rewind":
      return itemText(`the message ${text(item.messageId)} and all after it are replaced`, "user");
    case "copied": {
      const calls = item.calls.map((tool) => `called ${tool}`);
      return itemText(`${item.role}, from the ${item.origin}: ${text(item.text)}`, "quiet", calls);
    }
    case "turn_retry":
      return itemText("the turn is retried", "user");
    case "turn_end": {
      const { steps, usage, time, error } = item;
      const head = `turn ${error ? `ended as ${error.reason}` : "answered"} after ${counted(steps, "step")}`;
      return itemText(head, error ? "bad" : "quiet", [error && text(error.message), timesLine(time), usageLine(usage)]);
    }
  }
}

function describeStep(step: StepItem, length: number): ItemText {
  const { number, ms, attempts, usage, stop, text, correction, calls } = step;
  const notes = [attempts > 1 && `attempt ${attempts}`, stop !== "end" && `stopped: ${stop}`];
  return itemText(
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

function describeCall(call: CallItem, length: number): ItemText {
  const { tool, callId, status, error, result, ms, waitedMs, attempts = 1, failures = [], mends = [] } = call;
  if (status === "running") return itemText(`${tool} goes on in the background (${callId})`, "wait");
  const notes = [
    waitedMs > 0 && `waited ${elapsed(waitedMs)}`,
    attempts > 1 && `${attempts} attempts`,
    call.cached && "cached",
    call.fallback && "a fallback",
  ];
  const head = [`${tool}: ${status} in ${elapsed(ms)}`, ...notes].filter(Boolean).join(", ");
  const retried = attempts > 1 || !error ? failures : [];
  return itemText(`${head} (${callId})`, error && "bad", [
    ...mends.map((repair) => `mended: ${oneLine(repair, length)}`),
    ...retried.map((failure) => `attempt ${failure.attempt} failed: ${oneLine(failure.error, length)}`),
    error ? `${error.kind}: ${oneLine(error.message, length)}` : `returned ${jsonLine(result ?? null, length)}`,
  ]);
}

export function requestLine({ id, kind, agent, tool, expiresAt }: Request): string {
  return `${tool}${agent ? `, of the sub-agent ${agent},` : ""} waits for ${REQUEST_KINDS[kind].waitsFor} until ${expiresAt} (${id})`;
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

function itemText(head: string, tone?: ItemText["tone"], lines: (string | undefined)[] = []): ItemText {
  const flat = (line: string): string => line.replace(/[\n\r\v\f\x85\u2028\u2029]/g, " ");
  return { head: flat(head), tone, lines: lines.flatMap((line) => (line ? flat(line) : [])) };
}

function grouped(amount: number): string {
  return String(Math.round(amount)).replace(/\B(?=(\d{3})+$)/g, ",");
}
