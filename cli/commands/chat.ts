import { randomBytes, randomUUID } from "node:crypto";
import type { Turn } from "../../client/index.ts";
import { ConversationError, UnavailableError } from "../../core/base/errors.ts";
import { type Chat, followTurn } from "../chat/follow-turn.ts";
import { nextAutomaticTurn, runCommand } from "../chat/follow-up.ts";
import { showHistory } from "../chat/history.ts";
import { Keyboard } from "../chat/keyboard.ts";
import { EXIT_COMMAND } from "../chat/questions.ts";
import { Screen } from "../chat/screen.ts";
import { actingFor, withClient } from "../client.ts";
import { note, programName, shellWord } from "../output/terminal.ts";
import { expectWorker } from "../output/waiting.ts";

interface ChatOptions {
  conversation?: string;
  actor?: string;
  tenant?: string;
  by?: string;
}

export async function chat(agent: string, options: ChatOptions): Promise<void> {
  const id = options.conversation ?? randomBytes(6).toString("hex");
  await withClient(async (client) => {
    const conversation = client.conversation(agent, id, actingFor(options));
    await expectWorker(client);
    const keyboard = new Keyboard();
    const session: Chat = { client, conversation, keyboard, screen: new Screen(), by: options.by };
    if (keyboard.interactive) note(`${conversation.workflowId} · Ctrl-C stops a turn, and Ctrl-D leaves.\n`, "dim");
    try {
      if (options.conversation) await resume(session);
      await converse(session);
    } finally {
      keyboard.close();
      session.screen.status([]);
    }
    const actor = options.actor ? ` --actor ${shellWord(options.actor)}` : "";
    const tenant = options.tenant ? ` --tenant ${shellWord(options.tenant)}` : "";
    const command = `${programName()} chat ${shellWord(agent)} --conversation ${shellWord(id)}${actor}${tenant}`;
    note(`Resume with: ${command}`, "dim");
  });
}

async function resume(session: Chat): Promise<void> {
  for (const messageId of await showHistory(session)) {
    await followTurn(session, async () => session.conversation.turn(messageId));
  }
}

async function converse(session: Chat): Promise<void> {
  const { keyboard, screen } = session;
  for (;;) {
    const text = await prompt(session);
    if (text === undefined || EXIT_COMMAND.test(text.trim())) return;
    if (!text.trim()) continue;
    try {
      if (!(await runCommand(session, text))) await followTurn(session, (signal) => send(session, text, signal));
    } catch (error) {
      if (!keyboard.interactive || !isRecoverable(error)) throw error;
      screen.line(`${error.message}\n`, "red");
    }
  }
}

/** The user's next line. Until it comes, a terminal shows the turns that start by themselves. */
async function prompt(session: Chat): Promise<string | undefined> {
  const { conversation, keyboard, screen } = session;
  for (;;) {
    keyboard.onInterrupt = () => keyboard.clearOrClose();
    const waiting = new AbortController();
    const starting = keyboard.interactive ? nextAutomaticTurn(session, waiting.signal) : undefined;
    void starting?.then((turn) => turn && waiting.abort());
    const text = await keyboard.message(waiting.signal);
    const turn = text === undefined && waiting.signal.aborted ? await starting : undefined;
    waiting.abort();
    if (!turn) return text;
    screen.line(turn.text, "dim");
    await followTurn(session, async () => conversation.turn(turn.messageId));
  }
}

/** In a terminal it keeps trying, under one message id, so that an outage costs neither the text nor a second turn. */
async function send({ conversation, keyboard, screen }: Chat, text: string, signal: AbortSignal): Promise<Turn> {
  const messageId = randomUUID();
  for (;;) {
    try {
      return await conversation.send(text, { messageId });
    } catch (error) {
      if (signal.aborted || !(error instanceof ConversationError && error.code === "unconfirmed")) throw error;
      const { message } = error.cause as Error;
      if (!keyboard.interactive) throw new UnavailableError(`${message} The message may still arrive.`);
      screen.line(`${message} Trying again.`, "yellow");
    }
  }
}

/** Errors that refuse only this message, so the chat can go on. */
function isRecoverable(error: unknown): error is ConversationError {
  return error instanceof ConversationError && (error.code === "invalid_input" || error.code === "inbox_full");
}
