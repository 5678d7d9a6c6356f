import { type ConversationEvent, TurnError } from "outlast";

export type EventOf<Type> = Extract<ConversationEvent, { type: Type }>;

export async function collect<T>(events: AsyncIterable<T>, onEach?: (event: T) => unknown): Promise<T[]> {
  const all: T[] = [];
  for await (const event of events) {
    all.push(event);
    await onEach?.(event);
  }
  return all;
}

export function ofType<Type extends ConversationEvent["type"]>(
  events: ConversationEvent[],
  type: Type,
): EventOf<Type>[] {
  return events.filter((event): event is EventOf<Type> => event.type === type);
}

/** Follows a turn or a conversation until an event of that type comes, and returns it. */
export async function next<Type extends ConversationEvent["type"]>(
  source: { events(): AsyncIterable<ConversationEvent> },
  type: Type,
  matches: (event: EventOf<Type>) => boolean = () => true,
): Promise<EventOf<Type>> {
  for await (const event of source.events()) {
    if (event.type === type && matches(event as EventOf<Type>)) return event as EventOf<Type>;
  }
  throw new Error(`The events ended with no ${type}.`);
}

/** The text that a reader shows for each reply, from deltas and resets alone. */
export function shownTexts(events: ConversationEvent[]): string[] {
  const texts: string[] = [];
  let text = "";
  for (const event of events) {
    if (event.type === "text_delta") text += event.text;
    if (event.type === "model_replied") texts.push(text);
    if (event.type === "model_replied" || event.type === "text_reset") text = "";
  }
  return text ? [...texts, text] : texts;
}

export async function turnError(answer: Promise<unknown>): Promise<TurnError> {
  const outcome = await answer.catch((error) => error);
  if (outcome instanceof TurnError) return outcome;
  throw new Error(
    `Expected a TurnError, and got ${outcome instanceof Error ? outcome.stack : JSON.stringify(outcome)}`,
  );
}

/** A promise that the test keeps: `await gate.opened` waits for `gate.open()`. */
export function gate<T = void>(): { opened: Promise<T>; open(value: T): void } {
  let open!: (value: T) => void;
  const opened = new Promise<T>((resolve) => {
    open = resolve;
  });
  return { opened, open };
}

/** For a tool that runs until it is aborted. */
export function untilAbort(signal: AbortSignal): Promise<never> {
  return new Promise((_, reject) => {
    if (signal.aborted) reject(signal.reason);
    signal.addEventListener("abort", () => reject(signal.reason));
  });
}
