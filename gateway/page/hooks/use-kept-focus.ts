import { useEffect } from "preact/hooks";

/** When the control that has the focus is removed, a browser gives it to the top of the page. This calls `place` then. */
export function useKeptFocus(place: () => void): void {
  useEffect(() => {
    let focused: Element | undefined;
    const onFocus = ({ target }: FocusEvent): void => {
      focused = target as Element;
    };
    const observer = new MutationObserver(() => {
      if (!focused || focused.isConnected) return;
      focused = undefined;
      // Moving the focus would end a selection that the reader has begun since.
      if (document.activeElement === document.body && getSelection()?.isCollapsed) place();
    });
    addEventListener("focusin", onFocus);
    observer.observe(document.body, { childList: true, subtree: true });
    return () => {
      removeEventListener("focusin", onFocus);
      observer.disconnect();
    };
  }, []);
}
