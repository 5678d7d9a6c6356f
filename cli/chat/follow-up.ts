// What `outlast chat` has for undo and wake-ups: its commands, and turns that start while it waits at the prompt.
import type { Conversation, NotUndoneCall, UndoneCall } from "../../client/index.ts";
import { clip } from "../../core/base/text.ts";
import { NOT_UNDONE } from "../../core/journal/undo.ts";
import { exactJson } from "../output/terminal.ts";
import type { Screen } from "./screen.ts";

/** `last` is the newest event that the chat has shown. */
export interface Shown {
  conversation: Conversation;
  screen: Screen;
  last?: { turn: string; cursor: string };
}

const COMMAND = /^\/(undo|wakeups)$|^\/wakeups cancel (\S+)$/;

export function undoLine(call: UndoneCall | NotUndoneCall): [string, "green" | "yellow"] {
  const label = call.input === undefined ? call.tool : `${call.tool} ${clip(exactJson(call.input), 80)}`;
  return "reason" in call
    ? [`! ${label} was not undone: ${NOT_UNDONE[call.reason]}`, "yellow"]
    : [`↩ ${label} was undone`, "green"];
}

/** False if the text is no command, and so is a message. */
export async function runCommand({ conversation, screen, last }: Shown, text: string): Promise<boolean> {
  const [isCommand, name, cancelled] = COMMAND.exec(text.trim()) ?? [];
  if (!isCommand) return false;
  if (name === "undo") {
    const { undone = [], notUndone = [] } = last ? await conversation.turn(last.turn).undo() : {};
    for (const call of [...undone, ...notUndone]) screen.line(...undoLine(call));
    if (undone.length + notUndone.length === 0) screen.line("The last turn has nothing to undo.", "dim");
  } else {
    if (cancelled && last) await conversation.cancelWakeup(cancelled);
    const wakeups = await conversation.wakeups();
    for (const { id, at, message } of wakeups) screen.line(`${id} · ${at} · ${clip(message, 80)}`);
    if (wakeups.length === 0) screen.line("No wake-up is set.", "dim");
  }
  screen.line();
  return true;
}

/** The next turn that starts by itself. Undefined once `signal` aborts, or if the conversation cannot be followed. */
export async function nextAutomaticTurn(
  { conversation, last }: Shown,
  signal: AbortSignal,
): Promise<{ messageId: string; text: string } | undefined> {
  try {
    for await (const event of last ? conversation.events({ after: last.cursor, signal }) : []) {
      if (event.type === "turn_started" && event.automatic) return event;
    }
  } catch {
    // The next message meets the same trouble, and reports it.
  }
  return undefined;
}
