import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { Icon, type IconName } from "./icon.tsx";

const SHOWN_MS = 1500;

/** Absent on plain HTTP away from loopback, where browsers have no clipboard. */
export function CopyButton({ text, label }: { text: string; label: string }): ComponentChildren {
  const [outcome, setOutcome] = useState<{ label: string; icon: IconName }>();
  if (!navigator.clipboard) return null;
  const copy = async (): Promise<void> => {
    await navigator.clipboard.writeText(text).then(
      () => setOutcome({ label: "Copied", icon: "check" }),
      () => setOutcome({ label: "Could not copy", icon: "cross" }),
    );
    setTimeout(() => setOutcome(undefined), SHOWN_MS);
  };
  return (
    <button type="button" class="icon-button small" aria-label={outcome?.label ?? label} title={label} onClick={copy}>
      <Icon name={outcome?.icon ?? "copy"} />
    </button>
  );
}
