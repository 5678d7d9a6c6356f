import type { ComponentChildren, RefObject } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import type { TurnActions } from "../../hooks/use-turn-actions.ts";
import { lastEndedIn, type Thread } from "../../state/thread.ts";
import { ActionButton } from "../action-button.tsx";
import { TurnView } from "./turn-view.tsx";

interface Props {
  thread: Thread;
  /** Who has the conversation as each turn begins. Absent if only one agent has spoken. */
  speakers: readonly string[] | undefined;
  /** Set while there are earlier turns. */
  earlier: string | undefined;
  loadEarlier(): Promise<void>;
  scroller: RefObject<HTMLElement | null>;
  actions: TurnActions;
  hasEnded: boolean;
  temporalUrl: string | undefined;
}

/** The turns that are loaded, under a button that loads earlier ones without moving what the reader sees. */
export function Turns({ thread, speakers, earlier, loadEarlier, scroller, ...shared }: Props): ComponentChildren {
  const element = scroller.current;
  const drawn = useRef(earlier);
  const fromEnd = element && drawn.current !== earlier ? element.scrollHeight - element.scrollTop : undefined;
  useLayoutEffect(() => {
    drawn.current = earlier;
    if (element && fromEnd !== undefined) element.scrollTop = element.scrollHeight - fromEnd;
  }, [earlier]);
  const showEarlier = (): Promise<void> => {
    // The button is about to go, and the reader's arrow keys should go on scrolling.
    scroller.current?.focus({ preventScroll: true });
    return loadEarlier();
  };
  const last = lastEndedIn(thread);
  return (
    <>
      {earlier !== undefined && <ActionButton key={earlier} label="Show earlier messages" act={showEarlier} />}
      {thread.turns.map((turn, index) => (
        <TurnView key={turn.id} turn={turn} speaker={speakers?.[index]} isLast={turn === last} {...shared} />
      ))}
    </>
  );
}
