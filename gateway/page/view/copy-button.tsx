import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { Icon } from "./icon.tsx";

const SHOWN_MS = 1500;

/** Absent on plain HTTP away from loopback, where browsers have no clipboard. */
export function CopyButton({ text, label }: { text: string; label: string }): ComponentChildren {
  const [outcome, setOutcome] = useState<"Copied" | "Could not copy">();
  if (!navigator.clipboard) return null;
  const copy = async (): Promise<void> => {
    await navigator.clipboard.writeText(text).then(
      () => setOutcome("Copied"),
      () => setOutcome("Could not copy"),
    );
    setTimeout(() => setOutcome(undefined), SHOWN_MS);
  };
  return (
    <button type="button" class="icon-button small" aria-label={outcome ?? label} title={label} onClick={copy}>
      <Icon name={outcome === undefined ? "copy" : outcome === "Copied" ? "check" : "cross"} />
    </button>
  );
}
