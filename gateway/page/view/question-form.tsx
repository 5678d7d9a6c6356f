import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { questionIn } from "../../../core/journal/request.ts";
import type { GatewayRequest } from "../../schemas.ts";
import { apiErrorOf } from "../net/api.ts";
import type { Decide } from "./request-form.tsx";

interface Props {
  request: GatewayRequest;
  decide: Decide;
  /** Moves the focus elsewhere, since the form is about to be removed. */
  onLeave(): void;
}

/** A question of the agent's. A choice answers it, and so does the next message from the composer. */
export function QuestionForm({ request, decide, onLeave }: Props): ComponentChildren {
  const { question, choices } = questionIn(request);
  const [problem, setProblem] = useState<string>();
  const choose = (result: string, { detail: clicks }: MouseEvent): void => {
    // The second half of a double click may land on the next question.
    if (clicks > 1) return;
    onLeave();
    decide(request, { verdict: "resolved", result }).catch((error: unknown) => setProblem(apiErrorOf(error).message));
  };

  return (
    <fieldset class="request" aria-label="Question">
      <p dir="auto">
        <strong>{question}</strong>
      </p>
      {choices.length > 0 && (
        <div class="choices">
          {choices.map((choice) => (
            <button key={choice} type="button" class="button" dir="auto" onClick={(event) => choose(choice, event)}>
              {choice}
            </button>
          ))}
        </div>
      )}
      {problem && (
        <p class="problem" role="alert">
          {problem}
        </p>
      )}
      <p class="note">{choices.length > 0 ? "Or write your own answer below." : "Write your answer below."}</p>
    </fieldset>
  );
}
