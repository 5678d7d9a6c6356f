import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { useAction } from "../hooks/use-action.ts";
import { randomId } from "../net/outbox.ts";
import { Icon, type IconName } from "./icon.tsx";
import { Problem } from "./problem.tsx";

interface Props {
  label: string;
  /** Without one, the button shows its label. */
  icon?: IconName;
  /** Every try gets the same new id, so a reply that was lost cannot make the work happen twice. */
  act(id: string): Promise<unknown>;
}

/** A button that does its job once, and says why if it fails. */
export function ActionButton({ label, icon, act }: Props): ComponentChildren {
  const { run, isAsked, problem } = useAction();
  const [id] = useState(randomId);
  const look = icon ? { class: "icon-button small", title: label, "aria-label": label } : { class: "button" };
  return (
    <>
      <button type="button" {...look} aria-disabled={isAsked} onClick={() => run(() => act(id))}>
        {icon ? <Icon name={isAsked ? "spinner" : icon} /> : label}
      </button>
      <Problem text={problem} />
    </>
  );
}
