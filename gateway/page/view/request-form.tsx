import { type ComponentChildren, createContext } from "preact";
import { useContext, useEffect, useRef, useState } from "preact/hooks";
import type { GatewayRequest, RequestAnswer } from "../../schemas.ts";
import { apiErrorOf } from "../net/api.ts";
import type { Decision } from "../state/call.ts";
import { Arguments, Exact } from "./exact.tsx";

export type Decide = (request: GatewayRequest, answer: RequestAnswer) => Promise<unknown>;

interface Props {
  request: GatewayRequest;
  decide: Decide;
  /** Moves the focus elsewhere, since the form is about to be removed. */
  onLeave(): void;
}

const CHOICES: [label: string, answer: RequestAnswer][] = [
  ["Deny", { verdict: "denied" }],
  ["Approve", { verdict: "approved" }],
  ["It did not happen", { verdict: "settled", happened: false }],
  ["It happened", { verdict: "settled", happened: true }],
];

const VERDICTS: Record<Decision["verdict"], string> = {
  approved: "Approved",
  denied: "Denied",
  settled: "Settled",
  resolved: "Answered",
  expired: "Nobody answered in time.",
  cancelled: "The request was cancelled.",
};

/** A new form ignores clicks for this long, since it may appear where the user was about to press another. */
const ARMED_AFTER_MS = 500;

/** The id of whoever is signed in. */
export const CurrentUserId = createContext("");

/** It never takes the focus, and Enter in its field does nothing, so typing cannot approve a call. */
export function RequestForm({ request, decide, onLeave }: Props): ComponentChildren {
  const { agent, tool, input, reason, expiresAt, verdicts } = request;
  const [isArmed, setArmed] = useState(false);
  const [problem, setProblem] = useState<string>();
  const note = useRef<HTMLInputElement>(null);
  const choices = CHOICES.filter(([, { verdict }]) => verdicts.includes(verdict));
  useEffect(() => {
    const timer = setTimeout(() => setArmed(true), ARMED_AFTER_MS);
    return () => clearTimeout(timer);
  }, []);

  const choose = (answer: RequestAnswer, { detail: clicks }: MouseEvent): void => {
    // The second half of a double click may land on the next request, which has moved up under the pointer.
    if (!isArmed || clicks > 1) return;
    setArmed(false);
    setProblem(undefined);
    onLeave();
    decide(request, { ...answer, reason: note.current?.value.trim() || undefined }).catch((error: unknown) => {
      setArmed(true);
      setProblem(apiErrorOf(error).message);
    });
  };

  return (
    <fieldset class="request" aria-label={`${questionOf(request)}: ${tool}`}>
      <p>
        <strong>{questionOf(request)}</strong>
        {agent !== undefined && (
          <>
            {` · ${agent} calls `}
            <Exact text={tool} />
          </>
        )}
      </p>
      {reason && <p>{reason}</p>}
      <Arguments input={input} />
      {choices.length > 0 && (
        <div class="choices">
          <input ref={note} class="field" aria-label="Reason" placeholder="Reason (optional)" maxLength={2000} />
          {choices.map(([label, answer]) => (
            <button
              key={label}
              type="button"
              class={answer.verdict === "approved" ? "button primary" : "button"}
              aria-disabled={!isArmed}
              onClick={(event) => choose(answer, event)}
            >
              {label}
            </button>
          ))}
        </div>
      )}
      {problem && (
        <p class="problem" role="alert">
          {problem}
        </p>
      )}
      <p class="note">{expiryOf(expiresAt)}</p>
    </fieldset>
  );
}

function expiryOf(expiresAt: string): string {
  const time = new Date(expiresAt);
  if (time.getUTCFullYear() === 9999) return "Stays open until it is settled";
  return `Expires ${time.toLocaleString("en", { dateStyle: "medium", timeStyle: "short" })}`;
}

export function questionOf({ kind, verdicts }: GatewayRequest): string {
  if (kind === "question") return "Waiting for your answer";
  if (kind === "result") return "Waiting for a result from outside";
  if (kind === "browser") return "Waiting for the app that runs this tool";
  if (kind === "unknown") return verdicts.length > 0 ? "Did this call take effect?" : "Waiting for an operator";
  return verdicts.includes("approved") ? "Approval needed" : "Waiting for an approver";
}

export function decisionText({ verdict, happened }: Pick<Decision, "verdict" | "happened">): string {
  if (happened !== undefined) return happened ? "Settled as done" : "Settled as not done";
  return VERDICTS[verdict] ?? verdict;
}

export function DecisionLine({ decision }: { decision: Decision }): ComponentChildren {
  const [{ by, reason }, text] = [decision, decisionText(decision)];
  const isAutomatic = decision.verdict === "expired" || decision.verdict === "cancelled";
  const who = by === useContext(CurrentUserId) ? "you" : by;
  return <p class="decision">{isAutomatic ? text : `${text} by ${who}${reason ? `: ${reason}` : ""}`}</p>;
}
