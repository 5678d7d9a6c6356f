import type { Conversation } from "../../client/index.ts";
import { ConversationError } from "../../core/base/errors.ts";
import type { DurableEvent } from "../../core/views/events.ts";
import { count } from "../output/terminal.ts";
import type { Chat } from "./follow-turn.ts";
import { PROMPT } from "./keyboard.ts";
import { TurnView } from "./turn-view.ts";

const TURNS_SHOWN = 3;
const PAGE = 500;

/** Shows a terminal the last few turns. Returns the ids of those that are still running, to be followed. */
export async function showHistory(chat: Chat): Promise<string[]> {
  const { conversation, keyboard, screen } = chat;
  const open = new Map<string, DurableEvent[]>();
  const ended: DurableEvent[][] = [];
  let earlier = 0;
  for await (const event of pastEvents(conversation)) {
    if (event.type === "turn_ended") chat.last = event;
    if (event.type === "turn_started") open.set(event.turn, []);
    if (event.type === "turn_retried") {
      const index = ended.findLastIndex(([first]) => first?.turn === event.turn);
      open.set(event.turn, index < 0 ? [] : ended.splice(index, 1).flat());
    }
    const events = open.get(event.turn);
    events?.push(event);
    if (!events || event.type !== "turn_ended") continue;
    open.delete(event.turn);
    if (ended.push(events) > TURNS_SHOWN && ended.shift()) earlier += 1;
  }

  const showMessage = ([first]: DurableEvent[]): void => {
    if (first?.type !== "turn_started") return;
    if (first.automatic) screen.line(first.text, "dim");
    else screen.line(PROMPT + first.text, "bold");
  };
  if (keyboard.interactive && earlier > 0) screen.line(`(${count(earlier, "earlier turn")})\n`, "dim");
  for (const events of keyboard.interactive ? ended : []) {
    showMessage(events);
    const view = new TurnView(screen);
    for (const event of events) view.show(event);
  }
  for (const events of open.values()) showMessage(events);
  return [...open.keys()];
}

async function* pastEvents(conversation: Conversation): AsyncGenerator<DurableEvent> {
  let after: string | undefined;
  do {
    const page = await conversation.transcript({ after, limit: PAGE }).catch((error: unknown) => {
      if (error instanceof ConversationError && error.code === "not_found") return [];
      throw error;
    });
    yield* page;
    after = page[PAGE - 1]?.cursor;
  } while (after);
}
