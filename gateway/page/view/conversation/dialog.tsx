import type { ComponentChildren } from "preact";
import { useId, useLayoutEffect, useRef } from "preact/hooks";
import { useAction } from "../../hooks/use-action.ts";
import { Problem } from "../problem.tsx";

interface Props {
  title: string;
  /** The button that confirms, and its words while it works. */
  labels: [idle: string, busy: string];
  isDangerous?: true;
  onConfirm(): Promise<unknown>;
  onClose(): void;
  children: ComponentChildren;
}

/** A modal form. The browser keeps the focus in it, closes it on Escape, and gives the focus back. */
export function Dialog({ title, labels, isDangerous, onConfirm, onClose, children }: Props): ComponentChildren {
  const dialog = useRef<HTMLDialogElement>(null);
  const id = useId();
  const { run, isAsked, problem } = useAction();
  useLayoutEffect(() => dialog.current?.showModal(), []);
  const close = (): void => dialog.current?.close();
  const submit = (event: Event): void => {
    event.preventDefault();
    run(() => onConfirm().then(close));
  };
  return (
    <dialog ref={dialog} class="dialog" aria-labelledby={id} onClose={onClose}>
      <form onSubmit={submit}>
        <h2 id={id}>{title}</h2>
        {children}
        <Problem text={problem} />
        <div class="buttons">
          <button type="button" class="button" onClick={close}>
            {isAsked ? "Close" : "Cancel"}
          </button>
          <button type="submit" class={isDangerous ? "button danger" : "button primary"} aria-disabled={isAsked}>
            {labels[isAsked ? 1 : 0]}
          </button>
        </div>
      </form>
    </dialog>
  );
}
