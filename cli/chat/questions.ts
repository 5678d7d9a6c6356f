import { causeOf } from "../../core/base/text.ts";
import { elicitationIn, questionIn, type Request } from "../../core/journal/request.ts";
import { decider } from "../client.ts";
import { describeRequest, howToAnswer } from "../output/request-text.ts";
import type { Chat } from "./follow-turn.ts";
import { fillForm } from "./form.ts";
import { PROMPT } from "./keyboard.ts";

/** A yes stands alone, so that a message which merely starts with one approves nothing. */
const FORMS: Partial<Record<Request["kind"], { question: string; pattern: RegExp }>> = {
  approval: { question: "Approve? (y, or n and a reason) ", pattern: /^(?:(y|yes)|no?(?:[\s,:]+(.*))?)$/is },
  unknown: { question: "Did it happen? (y or n) ", pattern: /^(?:(y|yes)|no?)$/i },
  elicitation: { question: "Accept? (y or n) ", pattern: /^(?:(y|yes)|no?)$/i },
  question: { question: PROMPT, pattern: /^.*\S.*$/s },
};

export const EXIT_COMMAND = /^\/(exit|quit)$/;

/** A number stands for that choice, unless some choice is itself a number. */
function choiceOrText(request: Request, typed: string): string {
  const { choices } = questionIn(request);
  const isPick = /^\d+$/.test(typed) && !choices.some((choice) => /^\s*\d/.test(choice));
  return (isPick && choices[Number(typed) - 1]) || typed;
}

/** Puts a turn's requests to the user, one at a time. One that is answered elsewhere is taken back. */
export class Questions {
  readonly #chat: Chat;
  readonly #leave: () => void;
  readonly #open = new Map<string, AbortController>();
  #asked: Promise<void> = Promise.resolve();
  /** Set while a question is on the screen. */
  #held: (() => void)[] | undefined;

  constructor(chat: Chat, leave: () => void) {
    this.#chat = chat;
    this.#leave = leave;
  }

  ask(request: Request): void {
    const dismissed = new AbortController();
    this.#open.set(request.id, dismissed);
    this.#asked = this.#asked
      .then(() => this.#prompt(request, dismissed.signal))
      .catch((error) => {
        this.#chat.screen.line(causeOf(error), "red");
        this.#showCommands(request, dismissed.signal);
      });
  }

  dismiss(requestId: string): void {
    this.#open.get(requestId)?.abort();
  }

  dismissAll(): void {
    for (const requestId of this.#open.keys()) this.dismiss(requestId);
  }

  /** Draws now, or once the user has finished typing an answer. */
  afterQuestion(draw: () => void): void {
    if (this.#held) this.#held.push(draw);
    else draw();
  }

  close(): Promise<void> {
    this.dismissAll();
    return this.#asked;
  }

  async #prompt(request: Request, dismissed: AbortSignal): Promise<void> {
    const { conversation, keyboard, by } = this.#chat;
    // A turn that is resumed replays requests that have been answered since.
    if (dismissed.aborted || !(await conversation.requests()).some(({ id }) => id === request.id)) return;
    if (request.kind === "consent") return this.#showLink(request);
    const form = FORMS[request.kind];
    if (!form) return this.#showCommands(request, dismissed);
    const reply = await this.#reply(request, form, dismissed);
    if (dismissed.aborted) return;
    if (!reply || EXIT_COMMAND.test(reply[0])) {
      this.#showCommands(request, dismissed);
      return keyboard.interactive ? this.#leave() : undefined;
    }
    if (request.kind === "question") return void (await conversation.send(choiceOrText(request, reply[0])));
    const [, yes, reason] = reply;
    const decision = { by: decider(by), reason: reason || undefined };
    if (request.kind === "elicitation" && yes) await this.#accept(request, dismissed);
    else if (request.kind === "unknown") await conversation.settle(request.id, { ...decision, happened: Boolean(yes) });
    else await (yes ? conversation.approve(request.id, decision) : conversation.deny(request.id, decision));
  }

  async #accept(request: Request, dismissed: AbortSignal): Promise<void> {
    const { conversation, by } = this.#chat;
    const asked = elicitationIn(request);
    const result = asked.mode === "url" || (await this.#holding(() => fillForm(this.#chat, asked.schema, dismissed)));
    if (!result || dismissed.aborted) return this.#showCommands(request, dismissed);
    await conversation.resolve(request.id, result, { by: decider(by) });
  }

  #reply(
    request: Request,
    { question, pattern }: { question: string; pattern: RegExp },
    dismissed: AbortSignal,
  ): Promise<RegExpExecArray | null> {
    const { keyboard, screen } = this.#chat;
    return this.#holding(async () => {
      screen.line(describeRequest(request), "yellow");
      return pattern.exec((await keyboard.reply(question, pattern, dismissed)) ?? "");
    });
  }

  /** Keeps the turn from drawing while the user types. */
  async #holding<T>(ask: () => Promise<T>): Promise<T> {
    const held: (() => void)[] = [];
    this.#held = held;
    try {
      this.#chat.screen.status([]);
      return await ask();
    } finally {
      this.#held = undefined;
      for (const draw of held) draw();
    }
  }

  /** The callback answers the request, so there is nothing to type. */
  #showLink(request: Request): void {
    const { conversation, screen } = this.#chat;
    screen.line(describeRequest(request), "yellow");
    screen.line(
      `The turn goes on once you have signed in. To refuse:\n${howToAnswer(conversation.workflowId, request)}`,
      "dim",
    );
  }

  #showCommands(request: Request, dismissed: AbortSignal): void {
    const { conversation, screen } = this.#chat;
    if (!dismissed.aborted)
      screen.line(`It waits for one of:\n${howToAnswer(conversation.workflowId, request)}`, "yellow");
  }
}
