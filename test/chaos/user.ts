import { setTimeout as delay } from "node:timers/promises";
import { attachment, type Request } from "outlast";
import type { Conversation, SendOptions, Turn } from "outlast/client";
import { NEVER } from "../../core/wire/unknown.ts";
import { ofType } from "../support/events.ts";
import type { Arena } from "./arena.ts";
import { decide } from "./decisions.ts";
import { type Followers, startFollowers } from "./followers.ts";
import { persist } from "./persist.ts";
import { randomOf } from "./random.ts";
import { resetTurn } from "./reset.ts";
import type { Scenario } from "./scenarios.ts";
import { fileFor, type Script, scriptFor } from "./script.ts";
import type { Witness } from "./witness.ts";

/** A reset loosens some checks of its conversation, so after their first message only these few meet one. */
const RESET_EVERY = 3;

/** The user of one conversation. */
export class User {
  readonly #arena: Arena;
  readonly #witness: Witness;
  readonly #index: number;
  /** One handle on each client. */
  readonly #chats: Conversation[];
  readonly #chat: Conversation;
  readonly #deciding = new Map<string, Promise<unknown>>();
  #followers: Followers | undefined;

  constructor(arena: Arena, witness: Witness, index: number) {
    this.#arena = arena;
    this.#witness = witness;
    this.#index = index;
    this.#chats = arena.clients.map((client) => client.conversation("agent", `c${index}`));
    this.#chat = this.#chats[0]!;
  }

  /** Talks for as long as it is told to, then ends the conversation. */
  async converse({ isFollowed, goesOn }: { isFollowed: boolean; goesOn(sent: number): boolean }): Promise<void> {
    const [arena, index] = [this.#arena, this.#index];
    const { workflowId } = this.#witness;
    // With no follower, a user hears of requests from the agent's hook alone.
    if (isFollowed) this.#follow();
    else arena.ledger.inboxes.set(workflowId, this.#onRequest);

    const random = randomOf(arena.seed, `user ${index}`);
    const later = arena.scenarios.filter(({ resets }) => !resets || index % RESET_EVERY === 0);
    for (let sent = 0; goesOn(sent); ) {
      await delay(random.below(1000), undefined, { signal: arena.signal });
      const burst = [sent === 0 ? arena.scenarios[index % arena.scenarios.length]! : random.pick(later)];
      if (random.chance(0.25) && goesOn(sent + 1)) burst.push(random.pick(later));
      // An interrupt or a reset would strike the other message too.
      if (burst.some(({ resends, resets }) => resends ?? resets)) burst.length = 1;
      await Promise.all(burst.map((scenario) => this.#play(`c${index}m${sent++}`, scenario)));
    }
    arena.ledger.inboxes.delete(workflowId);
    await this.#end();
  }

  async #play(id: string, scenario: Scenario): Promise<void> {
    const arena = this.#arena;
    const random = randomOf(arena.seed, id);
    const script = scriptFor(id, scenario, arena);
    if (scenario.resends) return this.#sendTwice(script, scenario.resends);
    const turn = await this.#send(script);
    if (random.chance(0.2)) {
      await this.#send(script);
      arena.count("mishap: repeated send");
    }
    if (scenario.cancels) {
      await delay(random.below(2000));
      await persist(arena, () => turn.cancel());
      arena.count("mishap: cancel");
    }
    if (scenario.resets === "into") await this.#duringFirstCall(script, turn).then(() => delay(random.below(1500)));
    if (scenario.resets === "before") await turn.answer();
    if (scenario.resets) await this.#reset(id, scenario.resets);
    await this.#awaitAnswer(turn, { id, cancelled: scenario.cancels === true });
  }

  /** Asks for the same effects again, in a message of its own. */
  async #sendTwice(script: Script, when: Scenario["resends"]): Promise<void> {
    const { resending, count } = this.#arena;
    const interrupts = when === "interrupt";
    resending.add(script.id);
    const first = await this.#send(script);
    const answered = this.#awaitAnswer(first, { id: script.id, cancelled: interrupts });
    await (interrupts ? this.#duringFirstCall(script, first) : answered);
    const id = `${script.id}r`;
    const second = await this.#send({ ...script, id }, interrupts ? { whenBusy: "interrupt" } : {});
    count(`mishap: resend, ${when}`);
    await Promise.all([answered, this.#awaitAnswer(second, { id, cancelled: false })]);
    resending.delete(script.id);
  }

  #send(script: Script, options: SendOptions = {}): Promise<Turn> {
    const { id, attaches } = script;
    const attachments = attaches ? [attachment({ data: fileFor(id), mediaType: "text/plain", name: id })] : [];
    const message = { messageId: id, attachments, ...options };
    return persist(this.#arena, () => this.#chat.send(JSON.stringify(script), message));
  }

  /** A fault may keep that call from its effect, so the turn's end will do too. */
  #duringFirstCall({ replies }: Script, turn: Turn): Promise<unknown> {
    return Promise.race([this.#arena.ledger.tookEffect(replies[0]![0]!.input.op!), turn.answer().catch(() => {})]);
  }

  async #awaitAnswer(turn: Turn, message: { id: string; cancelled: boolean }): Promise<void> {
    this.#witness.messages.push({ ...message, outcome: await turn.answer().catch((error) => error) });
  }

  /** A reset voids every cursor, so the followers start again. */
  async #reset(turn: string, kind: "before" | "into"): Promise<void> {
    const { workflowId, resets } = this.#witness;
    await Promise.all([this.#followers?.stop(), ...this.#deciding.values()]);
    resets.push(turn);
    await resetTurn(this.#arena, { workflowId, turn, kind, random: randomOf(this.#arena.seed, `reset ${turn}`) });
    if (this.#followers) this.#follow();
  }

  #follow(): void {
    const random = randomOf(this.#arena.seed, `follower ${this.#index}`);
    this.#followers = startFollowers(this.#chats, random, this.#onRequest);
    this.#witness.followers = this.#followers.seen;
    void this.#arena.watch(this.#followers.done);
  }

  readonly #onRequest = (request: Request): void => {
    // A reset may open a request again, with the same id and a later expiry.
    const opening = `${request.id} ${request.expiresAt}`;
    // An unknown outcome that no turn holds is left to the operator.
    if (request.expiresAt === NEVER || this.#deciding.has(opening)) return;
    const deciding = decide(this.#arena, this.#chats, { request, witness: this.#witness });
    this.#deciding.set(opening, this.#arena.watch(deciding));
  };

  async #end(): Promise<void> {
    const [arena, chat, witness] = [this.#arena, this.#chat, this.#witness];
    await Promise.all(this.#deciding.values());
    await persist(arena, () => chat.end());
    await this.#followers?.done;
    witness.transcript = await persist(arena, () => chat.transcript());
    for (const { tool, status, callId } of ofType(witness.transcript, "call_finished")) {
      if (tool !== "look_large" || status !== "ok") continue;
      witness.results[callId] = await persist(arena, () => chat.result(callId)).catch(String);
    }
  }
}
