import { setTimeout as delay } from "node:timers/promises";
import { attachment, type Request } from "outlast";
import type { Conversation, SendOptions } from "outlast/client";
import { NEVER } from "../../core/wire/unknown.ts";
import { ofType } from "../support/events.ts";
import type { Arena } from "./arena.ts";
import { decide } from "./decisions.ts";
import { type Followers, startFollowers } from "./followers.ts";
import { type Chat, gatewayChat, LOCAL } from "./gateway.ts";
import { isCut } from "./ledger.ts";
import { despiteUpgrade, persist } from "./persist.ts";
import { randomOf } from "./random.ts";
import { resetTurn } from "./reset.ts";
import { isInLastRelease, type Scenario } from "./scenarios.ts";
import { answerTo, fileFor, replyTo, type Script, scriptFor, wakeIdOf } from "./script.ts";
import { isBeforeUpgrade } from "./upgrade.ts";
import { newWitness, type Witness } from "./witness.ts";

/** A reset loosens some checks of its conversation, so after their first message only these few meet one. */
const RESET_EVERY = 3;
/** In a full run, this share of the conversations begins with the agent that has hooks, and this share at the gateway. */
const SHARES = { hooks: 0.15, gateway: 0.4 };

/** The user of one conversation. */
export class User {
  readonly witness: Witness;
  readonly #arena: Arena;
  readonly #index: number;
  readonly #gateway: ReturnType<typeof gatewayChat> | undefined;
  readonly #deciding = new Map<string, Promise<unknown>>();
  /** One handle on each client. */
  #chats: Conversation[] = [];
  #followers: Followers | undefined;

  constructor(arena: Arena, index: number) {
    this.#arena = arena;
    this.#index = index;
    const random = randomOf(arena.seed, `seat ${index}`);
    const hasAll = arena.isFull && !isBeforeUpgrade(arena);
    const agent = hasAll && random.chance(SHARES.hooks) ? "colleague" : "agent";
    this.#gateway =
      hasAll && random.chance(SHARES.gateway) ? gatewayChat(arena, { agent, id: `c${index}` }) : undefined;
    this.witness = newWitness(`${agent}/${this.#gateway ? LOCAL.prefix : ""}c${index}`);
  }

  get #chat(): Chat {
    return this.#gateway ?? this.#chats[0]!;
  }

  /** Talks for as long as it is told to, then ends the conversation. Messages before the upgrade come on top. */
  async converse({ isFollowed, goesOn }: { isFollowed: boolean; goesOn(sent: number): boolean }): Promise<void> {
    const [arena, index] = [this.#arena, this.#index];
    const { workflowId } = this.witness;
    const random = randomOf(arena.seed, `user ${index}`);
    const pause = () => delay(random.below(1000), undefined, { signal: arena.signal });
    // With no follower, a user hears of requests from the agent's hook alone.
    if (!isFollowed || isBeforeUpgrade(arena)) arena.ledger.inboxes.set(workflowId, this.#onRequest);

    if (isBeforeUpgrade(arena)) {
      this.#connect(arena.lastRelease!);
      const early = arena.scenarios.filter(isInLastRelease);
      for (let sent = 0; isBeforeUpgrade(arena); await pause().then(pause).then(pause)) {
        await this.#play(`c${index}old${sent++}`, random.pick(early));
      }
      arena.count("conversations that began on the last release");
    }
    this.#connect(arena);
    if (isFollowed) this.#follow();
    const later = arena.scenarios.filter(({ resets }) => !resets || index % RESET_EVERY === 0);
    for (let sent = 0; goesOn(sent); ) {
      await pause();
      const burst = [sent === 0 ? arena.scenarios[index % arena.scenarios.length]! : random.pick(later)];
      if (random.chance(0.25) && goesOn(sent + 1)) burst.push(random.pick(later));
      if (burst.some(isAlone)) burst.length = 1;
      await Promise.all(burst.map((scenario) => this.#play(`c${index}m${sent++}`, scenario)));
    }
    arena.ledger.inboxes.delete(workflowId);
    await this.#end();
  }

  #connect({ clients }: Pick<Arena, "clients">): void {
    const options = this.#gateway && { actor: LOCAL.actor };
    this.#chats = clients.map((client) => client.conversationOf(this.witness.workflowId, options));
  }

  async #play(id: string, scenario: Scenario): Promise<void> {
    const arena = this.#arena;
    const random = randomOf(arena.seed, id);
    const script = scriptFor(id, scenario, arena);
    const turn = this.#chat.turn(id);
    await this.#send(script);
    if (scenario.resends) return this.#sendAgain(script, scenario.resends);
    if (random.chance(0.2)) {
      await this.#send(script);
      arena.count("mishap: repeated send");
    }
    if (scenario.cancels) {
      await (scenario.undoes ? this.#duringFirstCall(script) : delay(random.below(2000)));
      await persist(arena, () => turn.cancel());
      arena.count("mishap: cancel");
    }
    if (scenario.resets === "into") await this.#duringFirstCall(script).then(() => delay(random.below(1500)));
    if (scenario.resets === "before") await turn.answer();
    if (scenario.resets) await this.#reset(id, scenario.resets);
    await this.#awaitAnswer({ id, expected: answerTo(id), cancelled: scenario.cancels });
    if (scenario.undoes) {
      await persist(arena, () => turn.undo());
      this.witness.undone.push(id);
    }
    if (scenario.wakes) await this.#awaitWakeUp(id);
  }

  /** Asks for the same effects again, under another message id. */
  async #sendAgain(script: Script, how: Scenario["resends"]): Promise<void> {
    const arena = this.#arena;
    const [first, id] = [script.id, `${script.id}r`];
    const cancelled = how === "interrupt" || how === "edit";
    arena.resending.add(first);
    const answered = this.#awaitAnswer({ id: first, expected: answerTo(first), cancelled });
    await (cancelled ? this.#duringFirstCall(script) : answered);
    if (how === "regenerate") await persist(arena, () => this.#chat.regenerate({ messageId: id, replaces: first }));
    else if (how === "edit") await this.#send({ ...script, id }, { replaces: first });
    else await this.#send({ ...script, id }, how === "interrupt" ? { whenBusy: "interrupt" } : {});
    arena.count(`mishap: resend, ${how}`);
    await Promise.all([answered, this.#awaitAnswer({ id, expected: answerTo(how === "regenerate" ? first : id) })]);
    arena.resending.delete(first);
  }

  #send(script: Script, options: SendOptions = {}): Promise<unknown> {
    const { id, attaches } = script;
    const attachments = attaches ? [attachment({ data: fileFor(id), mediaType: "text/plain", name: id })] : [];
    const message = { messageId: id, attachments, ...options };
    return persist(this.#arena, () => this.#chat.send(JSON.stringify(script), message));
  }

  /** A fault may keep that call from its effect, so the turn's end will do too. */
  #duringFirstCall({ id, replies }: Script): Promise<unknown> {
    const ended = this.#chat.turn(id).answer();
    return Promise.race([this.#arena.ledger.tookEffect(String(replies[0]![0]!.input.op)), ended.catch(() => {})]);
  }

  async #awaitAnswer(message: Omit<Witness["messages"][number], "outcome">): Promise<void> {
    const answered = despiteUpgrade(this.#arena, () => this.#chat.turn(message.id).answer());
    const outcome = await this.#arena.inFlight(answered.catch((error) => error));
    this.witness.messages.push({ ...message, outcome });
    if (this.#gateway) this.#arena.count("answers through the gateway");
  }

  /** A wake-up's turn has no answer to wait for until the wake-up has left the list. */
  async #awaitWakeUp(id: string): Promise<void> {
    const [arena, chat] = [this.#arena, this.#chats[0]!];
    for (const event of await persist(arena, () => chat.transcript())) {
      if (event.type !== "wakeup_set" || event.turn !== id) continue;
      const { wakeup } = event;
      while ((await persist(arena, () => chat.wakeups())).some((each) => each.id === wakeup.id)) await delay(1000);
      await this.#awaitAnswer({ id: wakeup.id, expected: answerTo(wakeIdOf(id)) });
    }
  }

  /** A reset voids every cursor, so the followers start again. */
  async #reset(turn: string, kind: "before" | "into"): Promise<void> {
    const { workflowId, resets } = this.witness;
    await Promise.all([this.#followers?.stop(), ...this.#deciding.values()]);
    resets.push(turn);
    await resetTurn(this.#arena, { workflowId, turn, kind, random: randomOf(this.#arena.seed, `reset ${turn}`) });
    if (this.#followers) this.#follow();
  }

  #follow(): void {
    const random = randomOf(this.#arena.seed, `follower ${this.#index}`);
    this.#followers = startFollowers(this.#chats, {
      random,
      onRequest: this.#onRequest,
      stream: this.#gateway?.events,
    });
    this.witness.followers = this.#followers.seen;
    void this.#arena.watch(this.#followers.done);
  }

  readonly #onRequest = (request: Request): void => {
    // A reset may open a request again, with the same id and a later expiry.
    const opening = `${request.id} ${request.expiresAt}`;
    // An unknown outcome that no turn holds is left to the operator.
    if (request.expiresAt === NEVER || this.#deciding.has(opening)) return;
    const { witness } = this;
    const deciding =
      request.kind === "question" ? this.#reply(request) : decide(this.#arena, this.#chats, { request, witness });
    this.#deciding.set(opening, this.#arena.watch(deciding));
  };

  #reply({ input }: Request): Promise<unknown> {
    const { question } = input as { question: string };
    return persist(this.#arena, () => this.#chat.send(replyTo(question), { messageId: question }));
  }

  async #end(): Promise<void> {
    const [arena, chat, witness] = [this.#arena, this.#chats[0]!, this.witness];
    await Promise.all(this.#deciding.values());
    await persist(arena, () => chat.end());
    await this.#followers?.done;
    witness.transcript = await persist(arena, () => chat.transcript({ all: true }));
    for (const { tool, status, callId } of ofType(witness.transcript, "call_finished")) {
      if (!isCut(tool) || status !== "ok") continue;
      witness.results[callId] = await persist(arena, () => chat.result(callId)).catch(String);
    }
  }
}

/** An interrupt, an edit or a reset would strike another message too, and a question would take that as its answer. */
function isAlone({ resends, resets, steps }: Scenario): boolean {
  return Boolean(resends ?? resets) || steps.flat().some(([tool]) => tool === "ask_user");
}
