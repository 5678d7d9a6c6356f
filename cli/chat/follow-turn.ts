import type { Client, Conversation, Turn } from "../../client/index.ts";
import { untilAborted } from "../../core/base/abort.ts";
import { ConfigError } from "../../core/base/errors.ts";
import { causeOf } from "../../core/base/text.ts";
import type { ConversationEvent } from "../../core/views/events.ts";
import { whileWaiting, workerCheck } from "../output/waiting.ts";
import type { Shown } from "./follow-up.ts";
import type { Keyboard } from "./keyboard.ts";
import { Questions } from "./questions.ts";
import type { Screen } from "./screen.ts";
import { TurnView } from "./turn-view.ts";

type TurnEnd = Extract<ConversationEvent, { type: "turn_ended" }>;

export interface Chat extends Pick<Shown, "last"> {
  client: Client;
  conversation: Conversation;
  keyboard: Keyboard;
  screen: Screen;
  /** Who answers requests. */
  by: string | undefined;
}

/** Shows a turn until it ends. One Ctrl-C cancels it, and a second leaves the chat without waiting. */
export async function followTurn(chat: Chat, start: (leaving: AbortSignal) => Promise<Turn>): Promise<void> {
  const { keyboard, screen } = chat;
  const leaving = new AbortController();
  const leave = (): void => {
    keyboard.close();
    leaving.abort();
  };
  const view = new TurnView(screen);
  const questions = new Questions(chat, leave);
  const started = start(leaving.signal);
  keyboard.onInterrupt = () => {
    keyboard.onInterrupt = leave;
    questions.dismissAll();
    questions.afterQuestion(() => view.stopping());
    // Piped input ends here, since its remaining lines assume that this turn finished.
    if (!keyboard.interactive) keyboard.close();
    started
      .then((turn) => turn.cancel())
      .catch((error) => screen.line(`The turn could not be stopped: ${causeOf(error)}`, "red"));
  };

  screen.status(["sending"]);
  try {
    const turn = await untilAborted(leaving.signal, started);
    const watch = async (): Promise<void> => {
      let end: TurnEnd | undefined;
      for await (const event of turn.events({ signal: leaving.signal })) {
        if (event.type === "request_opened") questions.ask(event.request);
        if (event.type === "request_answered") questions.dismiss(event.requestId);
        if (event.cursor) chat.last = event;
        if (event.type === "turn_ended") end = event;
        // An unknown agent is reported once, by `noteFailure`.
        if (event !== end || end.error?.reason !== "unknown_agent") questions.afterQuestion(() => view.show(event));
      }
      if (end) noteFailure(chat, end);
    };
    const warn = (text: string): void => questions.afterQuestion(() => screen.line(text, "yellow"));
    await whileWaiting(watch(), workerCheck(chat.client, warn));
  } catch (error) {
    if (!leaving.signal.aborted) throw error;
  } finally {
    await questions.close();
    screen.status([]);
  }
  if (leaving.signal.aborted) screen.line("Left before the turn ended. Resume to see what became of it.", "yellow");
}

function noteFailure({ keyboard }: Chat, { error }: TurnEnd): void {
  if (error?.reason === "unknown_agent") throw new ConfigError(error.message);
  if (error && !keyboard.interactive) process.exitCode = 1;
}
