import { clientIdOf } from "../../core/rewind/client-id.ts";
import { isAskedInWords } from "../../core/views/request-in-words.ts";
import type { EventOf, GatewayEvent, GatewayRequest } from "../schemas.ts";

/** What a run must know of its conversation in order to end at the right moment. */
export class Thread {
  readonly open = new Map<string, GatewayRequest>();
  /** The verdicts on the requests that the run resumes. */
  readonly verdicts = new Map<string, EventOf<"request_answered">["verdict"]>();
  /** Their kinds. */
  readonly kinds = new Map<string, GatewayRequest["kind"]>();
  /** The turn that the run is about, once that is known. */
  turn: string | undefined;
  end: EventOf<"turn_ended"> | undefined;
  #running: string | undefined;
  #isOwn: (messageId: string) => boolean;
  readonly #requestIds: readonly string[];
  readonly #unfinished = new Set<string>();

  constructor(messageId: string | undefined, requestIds: readonly string[]) {
    this.#isOwn = (each) => clientIdOf(each) === messageId;
    this.#requestIds = requestIds;
  }

  take(event: GatewayEvent): void {
    switch (event.type) {
      case "turn_started":
      case "turn_steered":
        if (this.#isOwn(event.messageId)) [this.turn, this.end] = [event.turn, undefined];
        // A message that is withdrawn from the queue starts and ends in the middle of another's turn.
        this.#running ??= event.turn;
        break;
      case "turn_retried":
        if (event.turn === this.turn) this.end = undefined;
        this.#running = event.turn;
        break;
      case "call_started":
        this.#unfinished.add(event.callId);
        break;
      case "call_finished":
      case "call_backgrounded":
        this.#unfinished.delete(event.callId);
        break;
      case "request_opened":
        this.open.set(event.request.id, event.request);
        if (this.#requestIds.includes(event.request.id)) this.kinds.set(event.request.id, event.request.kind);
        break;
      case "request_answered":
        this.open.delete(event.requestId);
        if (this.#requestIds.includes(event.requestId)) this.verdicts.set(event.requestId, event.verdict);
        break;
      case "turn_ended":
        if (event.turn === this.turn) this.end = event;
        if (event.turn === this.#running) this.#clearRunningTurn();
        break;
      case "gap":
        this.#clearRunningTurn();
    }
  }

  /** For a run whose message replaces others: it is about that message's turn, and no earlier one. */
  expect(messageId: string): void {
    this.#isOwn = (each) => each === messageId;
    [this.turn, this.end] = [undefined, undefined];
    this.#clearRunningTurn();
  }

  /** For a run with no new message: it is about the turn that is under way, if there is one. */
  rejoin(): void {
    if (this.#running !== undefined) [this.turn, this.end] = [this.#running, undefined];
  }

  get running(): string | undefined {
    return this.#running;
  }

  /** The requests that the caller can answer, once every call of the step waits. */
  get forCaller(): GatewayRequest[] {
    const open = [...this.open.values()];
    const allWait = [...this.#unfinished].every((id) => open.some(({ callId }) => callId === id));
    return allWait ? open.filter((request) => isForPage(request) || isAskedInWords(request)) : [];
  }

  /** The open requests that the caller's page answers with no message: browser calls, and approvals that they may give. */
  get forPage(): GatewayRequest[] {
    return [...this.open.values()].filter(isForPage);
  }

  /** For a run that has sent a message, which answers the oldest question before the journal shows that. */
  closeQuestion(): void {
    const question = [...this.open.values()].find(({ kind }) => kind === "question");
    if (question) this.open.delete(question.id);
  }

  #clearRunningTurn(): void {
    this.#running = undefined;
    this.#unfinished.clear();
    this.open.clear();
  }
}

function isForPage({ kind, verdicts }: GatewayRequest): boolean {
  return kind === "browser" || verdicts.includes("approved");
}
