import type { ComponentChildren } from "preact";
import { elicitationIn } from "../../../../core/journal/request.ts";
import type { GatewayRequest } from "../../../schemas.ts";
import { CallForm } from "./call-form.tsx";
import { FieldsForm } from "./fields-form.tsx";
import { ConsentForm, VisitForm } from "./link-form.tsx";
import type { FormProps } from "./parts.tsx";
import { QuestionForm } from "./question-form.tsx";

/** The form that answers an open request, of whatever kind. */
export function RequestForm(props: FormProps): ComponentChildren {
  return (
    <fieldset class="request" aria-label={`${questionOf(props.request)}: ${props.request.tool}`}>
      {formOf(props)}
    </fieldset>
  );
}

function formOf(props: FormProps): ComponentChildren {
  switch (props.request.kind) {
    case "question":
      return <QuestionForm {...props} />;
    case "consent":
      return <ConsentForm {...props} />;
    case "elicitation": {
      const asked = elicitationIn(props.request);
      return asked.mode === "url" ? <VisitForm {...props} asked={asked} /> : <FieldsForm {...props} asked={asked} />;
    }
    default:
      return <CallForm {...props} heading={questionOf(props.request)} />;
  }
}

export function questionOf({ kind, verdicts }: GatewayRequest): string {
  if (kind === "question" || kind === "elicitation") return "Waiting for your answer";
  if (kind === "consent") return "Waiting for you to sign in";
  if (kind === "result") return "Waiting for a result from outside";
  if (kind === "browser") return "Waiting for the app that runs this tool";
  if (kind === "unknown") return verdicts.length > 0 ? "Did this call take effect?" : "Waiting for an operator";
  return verdicts.includes("approved") ? "Approval needed" : "Waiting for an approver";
}
