import type { RefObject } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";

export interface Scroll {
  scroller: RefObject<HTMLElement | null>;
  /** The reader has left the end. */
  isAway: boolean;
  toEnd(): void;
}

const NEAR_END_PX = 32;

/** Follows growing content while the reader is at its end, and never once they scroll up or open a card. */
export function useScroll(): Scroll {
  const scroller = useRef<HTMLElement>(null);
  const [isAway, setAway] = useState(false);
  const state = useRef({ isFollowing: true, top: 0 }).current;

  const update = (): void => {
    const element = scroller.current;
    if (!element) return;
    const gap = (): number => element.scrollHeight - element.scrollTop - element.clientHeight;
    // Content that shrinks moves the position up too, but leaves no gap.
    if (gap() <= 1) state.isFollowing = true;
    else if (element.scrollTop < state.top) state.isFollowing = false;
    else if (element.scrollTop > state.top && gap() < NEAR_END_PX) state.isFollowing = true;
    if (state.isFollowing) element.scrollTop = element.scrollHeight;
    state.top = element.scrollTop;
    setAway(gap() >= NEAR_END_PX);
  };

  useLayoutEffect(() => {
    const element = scroller.current;
    if (!element?.firstElementChild) return;
    const observer = new ResizeObserver(update);
    observer.observe(element);
    observer.observe(element.firstElementChild);
    element.addEventListener("scroll", update, { passive: true });
    element.addEventListener("click", ({ target }) => {
      if ((target as Element).closest("details:not([open]) > summary")) state.isFollowing = false;
    });
    return () => observer.disconnect();
  }, []);

  return {
    scroller,
    isAway,
    toEnd() {
      Object.assign(state, { isFollowing: true, top: 0 });
      update();
    },
  };
}
