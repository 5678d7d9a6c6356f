import type { ComponentChildren } from "preact";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { useAction } from "../../hooks/use-action.ts";
import type { TurnActions } from "../../hooks/use-turn-actions.ts";
import { randomId } from "../../net/outbox.ts";
import type { Message } from "../../state/thread.ts";
import { isSendKey } from "../conversation/composer.tsx";
import { Icon } from "../icon.tsx";
import { Problem } from "../problem.tsx";

interface Props {
  message: Message;
  /** Absent if the message cannot be edited. */
  regenerate: TurnActions["regenerate"] | undefined;
  /** The message as it is shown while nobody edits it. */
  children: ComponentChildren;
}

/** A user's message, with a button that turns it into a form. */
export function Editable({ message, regenerate, children }: Props): ComponentChildren {
  const [mode, setMode] = useState<"shown" | "editing" | "left">("shown");
  const button = useRef<HTMLButtonElement>(null);
  useLayoutEffect(() => {
    if (mode === "left") button.current?.focus();
  }, [mode]);
  if (regenerate && mode === "editing") {
    return <EditForm message={message} regenerate={regenerate} onClose={setMode} />;
  }
  return (
    <div class="editable">
      <div class="message">{children}</div>
      {regenerate && (
        <button
          ref={button}
          type="button"
          class="icon-button small"
          aria-label="Edit the message"
          title="Edit"
          onClick={() => setMode("editing")}
        >
          <Icon name="pencil" />
        </button>
      )}
    </div>
  );
}

interface FormProps {
  message: Message;
  regenerate: TurnActions["regenerate"];
  onClose(mode: "shown" | "left"): void;
}

function EditForm({ message, regenerate, onClose }: FormProps): ComponentChildren {
  const [text, setText] = useState(message.text);
  const { run, isAsked, problem } = useAction();
  const field = useRef<HTMLTextAreaElement>(null);
  // The same words keep their id, so saving again after a lost reply gives no second turn.
  const messageId = useMemo(randomId, [text]);
  const isBlank = text.trim() === "" && message.attachments.length === 0;
  useLayoutEffect(() => {
    field.current?.focus();
    field.current?.setSelectionRange(text.length, text.length);
    field.current?.form?.scrollIntoView({ block: "nearest" });
  }, []);

  const submit = (event: Event): void => {
    event.preventDefault();
    if (isBlank) return;
    run(() => regenerate({ replaces: message.id, messageId, text: text.trim() }).then(() => onClose("shown")));
  };
  const onKeyDown = (event: KeyboardEvent): void => {
    if (event.key === "Escape" && !event.isComposing) onClose("left");
    else if (event.target === field.current && isSendKey(event)) submit(event);
  };
  return (
    <form class="edit" onSubmit={submit} onKeyDown={onKeyDown}>
      <textarea
        ref={field}
        class="field"
        rows={3}
        dir="auto"
        aria-label="Edited text"
        value={text}
        onInput={(event) => setText(event.currentTarget.value)}
      />
      <p class="note">All that follows this message is replaced. What the agent has already done stays done.</p>
      <Problem text={problem} />
      <div class="buttons">
        <button type="button" class="button" onClick={() => onClose("left")}>
          Cancel
        </button>
        <button type="submit" class="button primary" aria-disabled={isAsked || isBlank}>
          Save and send
        </button>
      </div>
    </form>
  );
}
