import type { ComponentChildren } from "preact";
import { useContext, useState } from "preact/hooks";
import { inexactNumber, type Json } from "../../../../core/base/json.ts";
import type { GatewayRequest } from "../../../schemas.ts";
import { CurrentConversation, CurrentSession } from "../context.ts";
import { CopyButton } from "../copy-button.tsx";
import { Arguments, Exact } from "../exact.tsx";
import { timeOf } from "../time.ts";
import { ARMED_AFTER_MS, Choice, Closing, type FormProps, useAnswering } from "./parts.tsx";

/**
 * Approves a call, gives its result, or settles its outcome. It never takes the focus, and Enter in its fields gives
 * no answer, so typing cannot approve a call.
 */
export function CallForm(props: FormProps & { heading: string }): ComponentChildren {
  const { request, heading } = props;
  const { agent, tool, input, verdicts } = request;
  const answering = useAnswering(props, ARMED_AFTER_MS);
  const [[note, setNote], [text, setText]] = [useState(""), useState("")];
  const reason = note.trim() || undefined;
  const settles = verdicts.includes("settled");
  const choice = (
    label: string,
    answer: Parameters<typeof answering.give>[0],
    isPrimary = false,
  ): ComponentChildren => <Choice {...{ answering, answer, isPrimary }}>{label}</Choice>;
  return (
    <>
      <p>
        <strong>{heading}</strong>
        {agent !== undefined && (
          <>
            {` · ${agent} calls `}
            <Exact text={tool} />
          </>
        )}
      </p>
      {request.reason && <p>{request.reason}</p>}
      <Arguments input={input} />
      {settles && <LookUp request={request} />}
      {(settles || verdicts.includes("resolved")) && (
        <label class="input">
          <span>{settles ? "Result, if it happened (optional)" : "Result"}</span>
          <textarea
            class="field"
            rows={2}
            dir="auto"
            placeholder="JSON, or plain text"
            spellcheck={false}
            value={text}
            onInput={(event) => setText(event.currentTarget.value)}
          />
        </label>
      )}
      {verdicts.length > 0 && (
        <div class="choices">
          <input
            class="field"
            aria-label="Reason"
            placeholder="Reason (optional)"
            maxLength={2000}
            value={note}
            onInput={(event) => setNote(event.currentTarget.value)}
          />
          {verdicts.includes("denied") && choice("Deny", () => ({ verdict: "denied", reason }))}
          {verdicts.includes("approved") && choice("Approve", () => ({ verdict: "approved", reason }), true)}
          {verdicts.includes("resolved") &&
            choice("Send the result", () => ({ verdict: "resolved", reason, result: resultOf(text) }), true)}
          {settles && choice("It did not happen", () => ({ verdict: "settled", reason, happened: false }))}
          {settles &&
            choice("It happened", () => {
              return { verdict: "settled", reason, happened: true, result: text.trim() ? resultOf(text) : undefined };
            })}
        </div>
      )}
      <Closing request={request} answering={answering} />
    </>
  );
}

/** What an operator needs to find the call at the service that it went to. */
function LookUp({ request: { startedAt, idempotencyKey } }: { request: GatewayRequest }): ComponentChildren {
  const { temporalUi } = useContext(CurrentSession).me;
  const { workflowId = "" } = useContext(CurrentConversation);
  return (
    <dl class="look-up">
      {startedAt && (
        <>
          <dt>Started</dt>
          <dd>
            <time dateTime={startedAt}>{timeOf(startedAt, "long")}</time>
          </dd>
        </>
      )}
      <dt>Conversation</dt>
      <dd>
        {temporalUi ? (
          <a href={`${temporalUi}/workflows/${encodeURIComponent(workflowId)}`} target="_blank" rel="noreferrer">
            <Exact text={workflowId} />
          </a>
        ) : (
          <Exact text={workflowId} />
        )}
        <CopyButton text={workflowId} label="Copy the conversation's id" />
      </dd>
      {idempotencyKey && (
        <>
          <dt>Idempotency key</dt>
          <dd>
            <Exact text={idempotencyKey} />
            <CopyButton text={idempotencyKey} label="Copy the idempotency key" />
          </dd>
        </>
      )}
    </dl>
  );
}

/** An answer cannot be taken back, so JSON with a slip in it is refused, and not sent as text. */
function resultOf(given: string): Json {
  const text = given.trim();
  if (text === "") throw new Error("Write the result first.");
  let value: Json;
  try {
    value = JSON.parse(text);
  } catch (error) {
    if (!/^[[{]/.test(text)) return text;
    throw new Error(`That is not valid JSON. Correct it, or put it in quotes. ${(error as Error).message}`);
  }
  const inexact = inexactNumber(text);
  if (inexact) throw new Error(`The number ${inexact} cannot be held exactly. Put it in quotes.`);
  return value;
}
