import type { ComponentChildren } from "preact";
import { useMemo } from "preact/hooks";
import type { Elicitation } from "../../../../core/journal/request.ts";
import { type Field, fieldsOf, resultOf } from "../../state/form-fields.ts";
import { Choice, Closing, type FormProps, useAnswering } from "./parts.tsx";

const INPUT_TYPES: Partial<Record<string, string>> = {
  email: "email",
  uri: "url",
  date: "date",
  "date-time": "datetime-local",
};

/** A form that an MCP server asks the user to fill in. The browser checks each field before it is sent. */
export function FieldsForm(props: FormProps & { asked: Extract<Elicitation, { mode: "form" }> }): ComponentChildren {
  const { server, message, schema } = props.asked;
  const answering = useAnswering(props);
  const fields = useMemo(() => fieldsOf(schema), []);
  // The controls hold what is entered, so they are drawn once.
  const controls = useMemo(() => fields.map((field) => <Control key={field.key} field={field} />), []);
  const submit = (event: SubmitEvent): void => {
    event.preventDefault();
    const data = new FormData(event.currentTarget as HTMLFormElement);
    answering.give(() => ({ verdict: "resolved", result: resultOf(fields, (key) => data.getAll(key).map(String)) }));
  };
  return (
    <>
      <p>
        <strong>{server} asks</strong>
      </p>
      <p class="plain" dir="auto">
        {message}
      </p>
      <form class="fields" onSubmit={submit}>
        {controls}
        <div class="choices">
          <button type="submit" class="button primary" aria-disabled={!answering.isArmed}>
            {`Send to ${server}`}
          </button>
          <Choice answering={answering} answer={() => ({ verdict: "denied" })}>
            Decline
          </Choice>
        </div>
      </form>
      <Closing request={props.request} answering={answering} />
    </>
  );
}

function Control({ field }: { field: Field }): ComponentChildren {
  const { key: name, type, options, isRequired, default: preset } = field;
  const caption = (
    <span dir="auto">
      {field.label}
      {!isRequired && type !== "boolean" && " (optional)"}
      {field.description && <small>{String(field.description)}</small>}
    </span>
  );
  if (type === "boolean") {
    return (
      <label class="tick">
        <input type="checkbox" name={name} defaultChecked={preset === true} />
        {caption}
      </label>
    );
  }
  if (type === "array") {
    return (
      <fieldset class="input">
        <legend>{caption}</legend>
        {options?.map(({ value, label }, index) => (
          <label key={index} class="tick">
            <input type="checkbox" name={name} value={index} defaultChecked={[preset].flat().includes(value)} />
            {label}
          </label>
        ))}
      </fieldset>
    );
  }
  return (
    // biome-ignore lint/a11y/noLabelWithoutControl: both branches are controls.
    <label class="input">
      {caption}
      {options ? (
        <select class="field" name={name} required={isRequired}>
          <option value="">Choose…</option>
          {options.map(({ value, label }, index) => (
            <option key={index} value={index} selected={value === preset}>
              {label}
            </option>
          ))}
        </select>
      ) : (
        <input class="field" name={name} required={isRequired} dir="auto" {...attributesOf(field)} />
      )}
    </label>
  );
}

function attributesOf({ type, format = "", default: preset = "", minimum, maximum, ...field }: Field): object {
  const defaultValue = format === "date-time" ? localTimeOf(String(preset)) : String(preset);
  // A browser counts steps from `min`.
  if (type === "integer") return { type: "number", min: minimum && Math.ceil(minimum), max: maximum, defaultValue };
  if (type === "number") return { type: "number", step: "any", min: minimum, max: maximum, defaultValue };
  return { type: INPUT_TYPES[format] ?? "text", minlength: field.minLength, maxlength: field.maxLength, defaultValue };
}

function localTimeOf(iso: string): string {
  const time = new Date(iso);
  if (Number.isNaN(time.getTime())) return "";
  return new Date(time.getTime() - time.getTimezoneOffset() * 60_000).toISOString().slice(0, 16);
}
