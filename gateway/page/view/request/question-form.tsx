import type { ComponentChildren } from "preact";
import { questionIn } from "../../../../core/journal/request.ts";
import { Choice, Closing, type FormProps, useAnswering } from "./parts.tsx";

/** A question of the agent's. A choice answers it, and so does the next message from the composer. */
export function QuestionForm(props: FormProps): ComponentChildren {
  const { question, choices } = questionIn(props.request);
  const answering = useAnswering(props);
  return (
    <>
      <p class="plain" dir="auto">
        <strong>{question}</strong>
      </p>
      {choices.length > 0 && (
        <div class="choices">
          {choices.map((result) => (
            <Choice key={result} answering={answering} answer={() => ({ verdict: "resolved", result })}>
              {result}
            </Choice>
          ))}
        </div>
      )}
      <p>{choices.length > 0 ? "Or write your own answer below." : "Write your answer below."}</p>
      <Closing request={props.request} answering={answering} />
    </>
  );
}
