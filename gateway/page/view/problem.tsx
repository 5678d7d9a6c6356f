import type { ComponentChildren } from "preact";

/** Why something failed, if it did. A screen reader says it at once. */
export function Problem({
  text,
  children,
}: {
  text: string | undefined;
  children?: ComponentChildren;
}): ComponentChildren {
  return (
    text && (
      <p class="problem" role="alert">
        {text}
        {children}
      </p>
    )
  );
}
