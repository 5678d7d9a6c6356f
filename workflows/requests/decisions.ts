import { workflowInfo } from "@temporalio/workflow";
import { NOT_YET } from "../../core/base/errors.ts";
import { isJsonObject, jsonBytes } from "../../core/base/json.ts";
import { SIZES } from "../../core/base/sizes.ts";
import { clip, formatBytes } from "../../core/base/text.ts";
import { type EntryOf, entriesOf } from "../../core/journal/entries.ts";
import { formProblems } from "../../core/journal/form.ts";
import {
  type AnswerVerdict,
  type Decision,
  elicitationIn,
  REQUEST_KINDS,
  type Request,
} from "../../core/journal/request.ts";
import type { Updates } from "../../core/wire/conversation.ts";
import { refusal } from "../errors.ts";
import type { Conversation, ConversationView } from "../state.ts";
import { openReplyOf, openRequests, resultLimitOf } from "../step/open-step.ts";
import { recordDecision } from "./requests.ts";

export function checkDecision(conversation: ConversationView, decision: Updates["decide"]): void {
  checkForm(decision);
  const { requestId, nonce } = decision;
  const { parent } = conversation.state;
  if (parent) throw refusal("invalid_input", `A sub-agent's requests are answered at the top, in ${parent.root}.`);
  const earlier = earlierDecision(conversation, requestId);
  if (earlier && nonce !== undefined && earlier.nonce === nonce) return;
  // An unknown outcome that its turn has stopped holding is still open, in a workflow of its own.
  const wasHeld = entriesOf(conversation.journal.context, "request").some(
    ({ request }) => request.id === requestId && request.kind === "unknown",
  );
  if (earlier && (!wasHeld || earlier.decision.verdict === "settled")) {
    throw refusal(
      "already_answered",
      `${requestId} was already ${earlier.decision.verdict}, by ${earlier.decision.by}.`,
    );
  }
  const request = openRequests(conversation).find(({ id }) => id === requestId);
  // With `not_found` the client would settle it in its own workflow, and someone else could then settle it here too.
  if (conversation.nearlyHeld.has(requestId)) throw refusal(NOT_YET, `${requestId} is about to open. Send it again.`);
  if (!request) throw refusal("not_found", `${workflowInfo().workflowId} has no open request ${requestId}.`);
  if (Date.now() > Date.parse(request.expiresAt)) throw refusal("already_answered", `${requestId} has expired.`);
  checkAnswer(request, decision);
  // It has no result, and may be open with no step.
  if (request.kind === "consent") return;
  const limit = resultLimitOf(openReplyOf(conversation));
  if (jsonBytes(decision.result) > limit) {
    throw refusal(
      "invalid_input",
      `This call's share of its step's results is ${formatBytes(limit)}. Send a shorter one.`,
    );
  }
}

export function checkForm(decision: Updates["decide"]): void {
  if (typeof decision?.by !== "string" || jsonBytes(decision) > SIZES.decision) {
    throw refusal(
      "invalid_input",
      `A decision is { requestId, verdict, by }, in at most ${formatBytes(SIZES.decision)}.`,
    );
  }
}

export function checkAnswer(request: Request, decision: Decision): void {
  const { requestId, verdict } = decision;
  const { verdicts, howToAnswer } = REQUEST_KINDS[request.kind];
  if (
    !verdicts.includes(verdict as AnswerVerdict) ||
    (verdict === "settled" && typeof decision.happened !== "boolean")
  ) {
    throw refusal("invalid_input", `${requestId} ${howToAnswer}`);
  }
  const asked = request.kind === "elicitation" && verdict === "resolved" ? elicitationIn(request) : undefined;
  const problems = asked?.mode === "form" ? formProblems(asked.schema, decision.result) : [];
  if (problems.length > 0)
    throw refusal("invalid_input", `The answer does not fit the form. ${clip(problems.join(" "), 1000)}`);
  if (decision.input !== undefined && !isJsonObject(decision.input)) {
    throw refusal("invalid_input", `An approval's input is an object with all the arguments of ${request.tool}.`);
  }
}

export function acceptDecision(conversation: Conversation, { nonce, ...decision }: Updates["decide"]): void {
  if (!earlierDecision(conversation, decision.requestId)) recordDecision(conversation, decision, { nonce });
}

function earlierDecision({ journal }: ConversationView, requestId: string): EntryOf<"decision"> | undefined {
  return entriesOf(journal.context, "decision").find(({ decision }) => decision.requestId === requestId);
}
