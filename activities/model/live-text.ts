import { activityInfo } from "@temporalio/activity";
import type { Json } from "../../core/base/json.ts";
import type { GenerateContext } from "../../core/define/model.ts";
import { FRAME_MS, REPEAT_MS } from "../../core/wire/followers.ts";
import type { Frame, ModelTask } from "../../core/wire/model.ts";
import type { Followers } from "../followers.ts";
import type { Heartbeat } from "../heartbeat.ts";
import type { Services } from "../services.ts";
import { currentRun } from "../workflow.ts";
import { tailKeyOf, type Written } from "./cancelled-reply.ts";

/** Each heartbeat repeats this much, so a follower that missed some is not lost. More would slow the server. */
const TAIL_LENGTH = 4096;
/** For a short time, a follower who comes later than the tail reaches back is sent up to this much. */
const CATCH_UP = { length: 64 * 1024, ms: 1000 };
/** Past the heartbeat timeout, after which another attempt has taken the place of a dead one. */
const KEPT_MS = 15_000;
const TICK_MS = 100;
/** How often the workflow is asked for followers: where they tell another worker, and where they should tell this one. */
const ASK_MS = { elsewhere: 3000, here: 12_000 };
/** A follower whose lease ran out before the first text renews it on seeing that text, so the first question waits. */
const FIRST_ASK_MS = 2 * FRAME_MS;

/**
 * Sends a reply's deltas to followers: each at once over Redis, and the tail of them all in heartbeat details. The tail
 * waits for a regular heartbeat unless a follower reads it there.
 */
export class LiveText {
  readonly written: Written = { text: "", reasoning: "" };
  readonly #workflowId = currentRun().workflowId;
  readonly #origin: Omit<Frame, keyof Written>;
  readonly #task: ModelTask;
  readonly #heartbeat: Heartbeat;
  readonly #followers: Followers;
  readonly #live: Services["stores"]["live"];
  readonly #cache: Services["stores"]["cache"];
  readonly #ticks = setInterval(() => this.#tick(), TICK_MS);
  #grewAt = 0;
  #repeatedAt = Date.now();
  #isKept = false;
  #askedAt = 0;
  #askAfterMs = FIRST_ASK_MS;
  #catchUpUntil = 0;
  /** How much had been written when the reply last had no follower. */
  #unfollowedLength = 0;

  constructor({ followers, stores }: Services, task: ModelTask, heartbeat: Heartbeat) {
    this.#task = task;
    this.#heartbeat = heartbeat;
    this.#followers = followers;
    this.#live = stores.live;
    this.#cache = stores.cache;
    const { at, turn, step, round } = task;
    this.#origin = { at: at.seq, turn, step, round, attempt: activityInfo().attempt };
  }

  readonly add: GenerateContext["onDelta"] = (kind, text) => {
    if (!text) return;
    this.#publish({ ...this.#origin, text: [0, ""], reasoning: [0, ""], [kind]: [this.written[kind].length, text] });
    this.written[kind] += text;
    // The first text always goes out soon. If the worker dies, it shows that the provider had begun, and will charge.
    if (this.#grewAt === 0 || this.#followers.has(this.#task)) this.#heartbeat.hurry(FRAME_MS);
    if (this.#grewAt === 0) this.#askedAt = Date.now();
    this.#grewAt = Date.now();
    this.#heartbeat.update({ frame: this.#tail() });
  };

  stop(): void {
    clearInterval(this.#ticks);
    if (this.#isKept) void this.#cache.set(tailKeyOf(this.#task), null, 0);
  }

  #tick(): void {
    if (this.#live?.up && Date.now() - this.#repeatedAt >= REPEAT_MS) this.#repeatOnRedis();
    if (this.#followers.has(this.#task)) this.#serveFollower();
    else this.#lookForFollower();
  }

  /** Gives a follower who comes late the start of the reply, and tells all of them that Redis works. */
  #repeatOnRedis(): void {
    const tail = this.#tail();
    this.#repeatedAt = Date.now();
    this.#publish(tail);
    if (this.#grewAt === 0) return;
    // These followers are ahead of the heartbeats. If this worker dies, a cancel finds here what they have seen.
    this.#isKept = true;
    void this.#cache.set(tailKeyOf(this.#task), tail as Frame & Json, KEPT_MS);
  }

  #serveFollower(): void {
    const isBehind = this.#unfollowedLength > TAIL_LENGTH;
    this.#unfollowedLength = 0;
    // A worker that asks must do so again as soon as the lease ends, or the text would pause.
    this.#askAfterMs = FRAME_MS;
    if (isBehind) {
      this.#catchUpUntil = Date.now() + CATCH_UP.ms;
      this.#heartbeat.update({ frame: this.#tail() });
    }
    if (isBehind || this.#grewAt > this.#heartbeat.beatAt) this.#heartbeat.hurry(FRAME_MS);
  }

  #lookForFollower(): void {
    this.#unfollowedLength = Math.max(this.written.text.length, this.written.reasoning.length);
    const isElsewhere = !this.#followers.isScheduledHere(this.#task) && !this.#live?.up;
    const isDue = Date.now() - this.#askedAt >= (isElsewhere ? this.#askAfterMs : ASK_MS.here);
    if (!isDue || this.#grewAt <= this.#heartbeat.beatAt) return;
    this.#askedAt = Date.now();
    this.#askAfterMs = ASK_MS.elsewhere;
    void this.#followers.ask(this.#task);
  }

  #tail(): Frame {
    const length = Date.now() < this.#catchUpUntil ? CATCH_UP.length : TAIL_LENGTH;
    const tailOf = (text: string): Frame["text"] => [Math.max(0, text.length - length), text.slice(-length)];
    return { ...this.#origin, text: tailOf(this.written.text), reasoning: tailOf(this.written.reasoning) };
  }

  #publish(frame: Frame): void {
    this.#live?.publish(this.#workflowId, frame as Frame & Json);
  }
}
