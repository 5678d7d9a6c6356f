// A button that does its job often goes, and another takes its place under the pointer or gets the focus.

const DOUBLE_CLICK = { ms: 500, px: 8 };

/** Keeps the second half of a double click, and an Enter that is held down, from pressing that other button. */
export function ignoreDoublePresses(): void {
  let last: { control: Element; label: string; event: MouseEvent } | undefined;
  const onClick = (event: MouseEvent): void => {
    const control = (event.target as Element).closest("button, a");
    // A key makes a click with no count, and no place.
    if (!control || event.detail === 0) return;
    const label = control.ariaLabel ?? control.textContent ?? "";
    const isOther = last?.control !== control || last.label !== label;
    if (last && isOther && isSamePress(last.event, event)) drop(event);
    else last = { control, label, event };
  };
  const onKeyDown = (event: KeyboardEvent): void => {
    if (event.repeat && event.key === "Enter" && !event.shiftKey) drop(event);
  };
  addEventListener("click", onClick, { capture: true });
  addEventListener("keydown", onKeyDown, { capture: true });
}

function isSamePress(first: MouseEvent, second: MouseEvent): boolean {
  const px = Math.hypot(second.clientX - first.clientX, second.clientY - first.clientY);
  return px <= DOUBLE_CLICK.px && second.timeStamp - first.timeStamp < DOUBLE_CLICK.ms;
}

function drop(event: Event): void {
  event.preventDefault();
  event.stopPropagation();
}
