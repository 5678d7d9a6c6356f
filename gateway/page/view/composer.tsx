import type { ComponentChildren, RefObject } from "preact";
import { useLayoutEffect } from "preact/hooks";
import { Icon } from "./icon.tsx";

interface Props {
  agent: string;
  text: string;
  field: RefObject<HTMLTextAreaElement | null>;
  onInput(text: string): void;
  onSend(): void;
  /** Set while a turn runs. */
  onStop: (() => void) | undefined;
}

/** In Safari, the Enter that ends an IME composition has `isComposing` false, and only this key code marks it. */
const COMPOSING_KEY_CODE = 229;

export function Composer({ agent, text, field, onInput, onSend, onStop }: Props): ComponentChildren {
  useLayoutEffect(() => resize(field.current), [text]);
  const isBlank = text.trim() === "";

  const submit = (event: Event): void => {
    event.preventDefault();
    if (!isBlank) onSend();
    field.current?.focus();
  };
  const onKeyDown = (event: KeyboardEvent): void => {
    if (isSendKey(event)) submit(event);
  };
  const stop = (): void => {
    onStop?.();
    if (!isTouch()) field.current?.focus();
  };

  return (
    <form class="composer" onSubmit={submit}>
      <textarea
        ref={field}
        rows={1}
        dir="auto"
        aria-label="Message"
        placeholder={`Message ${agent}`}
        value={text}
        onInput={(event) => onInput(event.currentTarget.value)}
        onKeyDown={onKeyDown}
      />
      {onStop && (
        <button type="button" class="button stop" onClick={stop}>
          <Icon name="stop" />
          Stop
        </button>
      )}
      <button type="submit" class="send" aria-label="Send" title="Send" disabled={isBlank}>
        <Icon name="up" />
      </button>
    </form>
  );
}

export function isSendKey(event: KeyboardEvent): boolean {
  if (event.key !== "Enter" || event.isComposing || event.keyCode === COMPOSING_KEY_CODE) return false;
  // A touch keyboard has no other way to start a line.
  return event.ctrlKey || event.metaKey || !(event.shiftKey || isTouch());
}

export function isTouch(): boolean {
  return matchMedia("(pointer: coarse)").matches;
}

/** The form keeps its height meanwhile, or the messages above it would grow for a moment and lose their place. */
function resize(field: HTMLTextAreaElement | null): void {
  if (!field?.form) return;
  field.form.style.minHeight = `${field.form.offsetHeight}px`;
  field.style.height = "auto";
  field.style.height = `${field.scrollHeight}px`;
  field.form.style.minHeight = "";
}
