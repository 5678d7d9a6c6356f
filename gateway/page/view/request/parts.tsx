// What the forms of all kinds of request share.
import type { ComponentChildren } from "preact";
import { useEffect, useState } from "preact/hooks";
import type { GatewayRequest, RequestAnswer } from "../../../schemas.ts";
import { apiErrorOf } from "../../net/api.ts";
import { Problem } from "../problem.tsx";
import { timeOf } from "../time.ts";

export type Decide = (request: GatewayRequest, answer: RequestAnswer) => Promise<unknown>;

export interface FormProps {
  request: GatewayRequest;
  decide: Decide;
  /** Moves the focus elsewhere, since the form is about to be removed. */
  onLeave(): void;
}

export interface Answering {
  /** False while the form is new, and once an answer is on its way. */
  isArmed: boolean;
  problem: string | undefined;
  /** An error that `answerOf` throws is shown as the problem, and nothing is sent. */
  give(answerOf: () => RequestAnswer, event?: UIEvent): void;
}

/** For a form that may appear where the user was about to press another. */
export const ARMED_AFTER_MS = 500;

export function useAnswering({ request, decide, onLeave }: FormProps, armedAfterMs = 0): Answering {
  const [isArmed, setArmed] = useState(armedAfterMs === 0);
  const [problem, setProblem] = useState<string>();
  useEffect(() => {
    const timer = setTimeout(() => setArmed(true), armedAfterMs);
    return () => clearTimeout(timer);
  }, []);
  const send = (answer: RequestAnswer): void => {
    setArmed(false);
    setProblem(undefined);
    onLeave();
    decide(request, answer).catch((error: unknown) => {
      setArmed(true);
      setProblem(apiErrorOf(error).message);
    });
  };
  return {
    isArmed,
    problem,
    give(answerOf, event) {
      // The second half of a double click may land on the next request, which has moved up under the pointer.
      if (!isArmed || (event?.detail ?? 0) > 1) return;
      try {
        send(answerOf());
      } catch (error) {
        setProblem((error as Error).message);
      }
    },
  };
}

export function Choice(props: {
  answering: Answering;
  answer(): RequestAnswer;
  isPrimary?: boolean;
  children: string;
}): ComponentChildren {
  const { answering, answer, isPrimary, children } = props;
  return (
    <button
      type="button"
      class={isPrimary ? "button primary" : "button"}
      dir="auto"
      aria-disabled={!answering.isArmed}
      onClick={(event) => answering.give(answer, event)}
    >
      {children}
    </button>
  );
}

/** A form's last lines: why its answer failed, and how long it stays open. */
export function Closing({ request, answering }: { request: GatewayRequest; answering: Answering }): ComponentChildren {
  const staysOpen = new Date(request.expiresAt).getUTCFullYear() === 9999;
  return (
    <>
      <Problem text={answering.problem} />
      <p class="note">
        {staysOpen ? "Stays open until it is settled" : `Expires ${timeOf(request.expiresAt, "short")}`}
      </p>
    </>
  );
}
