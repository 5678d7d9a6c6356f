// A button that does its job often goes, and another takes its place under the pointer or gets the focus.

/** Keeps the second half of a double click, and an Enter that is held down, from pressing that other button. */
export function ignoreDoublePresses(): void {
  addEventListener("click", shieldClick, { capture: true });
  addEventListener("keydown", dropHeldEnter, { capture: true });
}

/** Covers the spot that was clicked, for as long as the shield's style says. */
function shieldClick({ target, detail: clicks, clientX, clientY }: MouseEvent): void {
  // A key makes a click with no count, and no place. Stop has its own guard, in `useStop`.
  if (clicks === 0 || !(target as Element).closest("button:not(.stop), a")) return;
  const shield = Object.assign(document.createElement("div"), { className: "shield" });
  Object.assign(shield.style, { left: `${clientX}px`, top: `${clientY}px` });
  // The focus stays where the first click put it.
  shield.addEventListener("mousedown", (event) => event.preventDefault());
  shield.addEventListener("animationend", () => shield.remove());
  document.body.append(shield);
}

function dropHeldEnter(event: KeyboardEvent): void {
  if (!event.repeat || event.key !== "Enter" || event.shiftKey) return;
  event.preventDefault();
  event.stopPropagation();
}
