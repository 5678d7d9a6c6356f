// A button that does its job often goes, and another takes its place under the pointer or gets the focus.

const DOUBLE_CLICK = { ms: 500, px: 8 };

interface Press {
  control: Element;
  label: string;
  x: number;
  y: number;
  at: number;
}

/** Keeps the second half of a double click, and an Enter that is held down, from pressing that other button. */
export function ignoreDoublePresses(): void {
  let last: Press | undefined;
  const onClick = (event: MouseEvent): void => {
    const control = (event.target as Element).closest("button, a");
    // A key makes a click with no count, and no place.
    if (!control || event.detail === 0) return;
    const label = control.ariaLabel ?? control.textContent ?? "";
    const press = { control, label, x: event.clientX, y: event.clientY, at: performance.now() };
    if (last && hitsAnother(last, press)) drop(event);
    else last = press;
  };
  const onKeyDown = (event: KeyboardEvent): void => {
    if (event.repeat && event.key === "Enter" && !event.shiftKey) drop(event);
  };
  addEventListener("click", onClick, { capture: true });
  addEventListener("keydown", onKeyDown, { capture: true });
}

function hitsAnother(first: Press, second: Press): boolean {
  const isNear = Math.hypot(second.x - first.x, second.y - first.y) <= DOUBLE_CLICK.px;
  const isOther = second.control !== first.control || second.label !== first.label;
  return isNear && isOther && second.at - first.at < DOUBLE_CLICK.ms;
}

function drop(event: Event): void {
  event.preventDefault();
  event.stopPropagation();
}
