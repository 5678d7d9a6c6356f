// What a person reads of a conversation in the Temporal UI: its current details, and the `transcript` query.

import { setCurrentDetails, type WorkflowInterceptors } from "@temporalio/workflow";
import { jsonBytes } from "../../core/base/json.ts";
import { SIZES } from "../../core/base/sizes.ts";
import { codeSpan } from "../../core/base/text.ts";
import { retryTimeOf } from "../../core/journal/entries.ts";
import { Timeline } from "../../core/views/timeline.ts";
import { counted, describeItem, oneLine, requestLine, usageLine } from "../../core/views/timeline-text.ts";
import { runningChildren } from "../children/children.ts";
import { perRun } from "../per-run.ts";
import { type Conversation, type ConversationView, modelOf } from "../state.ts";
import { openRequests } from "../step/open-step.ts";
import { wakeupsOf } from "../wakeups.ts";
import { statusOf } from "./search.ts";

const METADATA_QUERY = "__temporal_workflow_metadata";
/** The UI puts the details into a URL, and proxies refuse one over 8 KB. So their length is counted URL-encoded. */
const URL_LIMIT = 7200;
const TRANSCRIPT_TEXT_LENGTH = 4000;
const EARLIER = "Earlier entries are left out, and steps may be numbered from here. `outlast inspect` shows them all.";
const MORE = "- Earlier items are left out.";
const WORDS = "For messages, arguments and errors, run the `transcript` query.";

const run = perRun((): { conversation?: Conversation } => ({}));

export function showDetailsOf(conversation: Conversation): void {
  run().conversation = conversation;
}

/** Writes the current details only when the Temporal UI asks for them, so a turn pays nothing. */
export function interceptors(): WorkflowInterceptors {
  return {
    internals: [
      {
        activate(input, next) {
          const isAsked = input.activation.jobs?.some(
            ({ queryWorkflow }) => queryWorkflow?.queryType === METADATA_QUERY,
          );
          const { conversation } = run();
          if (isAsked && conversation) setCurrentDetails(detailsOf(conversation));
          next(input);
        },
      },
    ],
  };
}

/** Markdown. The UI sends it to its server in a URL, which proxies log. So it names no user, and quotes nobody. */
function detailsOf(conversation: ConversationView): string {
  const top = `**${headline(conversation)}**\n\n${aboutOf(conversation)}`;
  const waits = waitsOf(conversation).map((line) => `- ${codeSpan(line)}`);
  const shown = newestWithin(waits, URL_LIMIT - urlLength(top), (line) => urlLength(`${line}\n`));
  const open = [...(shown.length < waits.length ? [MORE] : []), ...shown];
  return [top, ...(open.length > 0 ? ["**Open**", open.join("\n")] : []), WORDS].join("\n\n");
}

function aboutOf({ state: { agent, published, turns, turn, spent } }: ConversationView): string {
  const facts = { Agent: agent, Variant: published?.variant, Model: published?.model };
  return [
    ...Object.entries(facts).flatMap(([name, value]) => (value ? `- ${name}: ${codeSpan(oneLine(value, 80))}` : [])),
    `- Spend: ${usageLine(spent.usage)}, over ${counted(turns + (turn ? 1 : 0), "turn")}`,
  ].join("\n");
}

function headline(conversation: ConversationView): string {
  const { state, journal, writing, gate } = conversation;
  if (gate.isClosed) return "Moved on to a new run. Open the newest for the present state.";
  const status = statusOf(conversation);
  if (status === "waiting") return `Waiting for ${counted(openRequests(conversation).length, "decision")}`;
  if (status === "failed") return `The last turn failed${state.closing ? ", and the conversation has ended" : ""}`;
  if (status !== "running") return status === "idle" ? "Idle, until the next message" : "Ended";
  if (!state.turn) return "Running calls in the background";
  if (writing !== undefined) return `Running: the model is writing step ${state.turn.steps + 1}`;
  const retry = journal.context.at(-1);
  const isQueued = state.turn.queue !== undefined && state.turn.openReply === undefined;
  if (retry?.type !== "model_retry" || (isQueued && retry.at + retry.ms < Date.now()))
    return isQueued ? `Waiting for the quota of ${codeSpan(modelOf(conversation, state.turn).label)}` : "Running";
  return `Waiting for the model, which failed. The next attempt is at ${retryTimeOf(retry).slice(0, 19)}Z`;
}

function waitsOf(conversation: ConversationView): string[] {
  const timeline = new Timeline();
  for (const entry of conversation.journal.held) timeline.add(entry);
  const [requests, children] = [openRequests(conversation), runningChildren(conversation)];
  const listed = new Set([...requests, ...children].map(({ callId }) => callId));
  const queued = conversation.state.inbox.length;
  return [
    ...requests.map(requestLine),
    ...children.map(({ tool, workflowId }) => `${tool} runs as the workflow ${workflowId}`),
    ...timeline.open.calls.flatMap(({ callId, tool }) => (listed.has(callId) ? [] : `${tool} is running (${callId})`)),
    ...wakeupsOf(conversation).map(({ at }) => `A wake-up at ${at}`),
    ...(queued > 0 ? [`${counted(queued, "message")} in the queue`] : []),
  ];
}

function urlLength(text: string): number {
  return encodeURIComponent(text.toWellFormed()).replaceAll("'", "%27").length;
}

/** The newest of what this run holds, a line at a time, for a person to read in the Temporal UI. */
export function transcript({ journal }: ConversationView): string[] {
  const timeline = new Timeline();
  const told = journal.held.flatMap((entry) => {
    const item = timeline.add(entry);
    if (!item) return [];
    const { head, lines } = describeItem(item, TRANSCRIPT_TEXT_LENGTH);
    return [[`${item.at.slice(0, 19)}Z ${head}`, ...lines.map((line) => `    ${line}`)]];
  });
  const newest = newestWithin(told, SIZES.page - 1024, jsonBytes);
  return [...(journal.heldFrom > 1 || newest.length < told.length ? [EARLIER] : []), ...newest.flat()];
}

function newestWithin<T>(items: readonly T[], bytes: number, sizeOf: (item: T) => number): T[] {
  let budget = bytes;
  const overflow = items.findLastIndex((item) => {
    budget -= sizeOf(item);
    return budget < 0;
  });
  return items.slice(overflow + 1);
}
