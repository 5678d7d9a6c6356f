import { EventEmitter, once } from "node:events";
import type { Arena } from "./arena.ts";
import type { Histories } from "./histories.ts";
import { User } from "./user.ts";
import { newWitness, type Witness, witnessSubAgent } from "./witness.ts";

/** More at once would swamp two cores, and the timeouts would then come from the load and not from the faults. */
const SEATS = 24;
const MESSAGES = 2;
/** Followers poll, so to follow every conversation of a crowd would take much of the machine. */
const FOLLOWED_EVERY = 4;

interface CrowdOptions {
  size: number;
  histories: Histories;
  onProgress(): void;
}

/** The users. Each takes a free seat for its messages, and the last to sit down talk until they are dismissed. */
export class Crowd {
  readonly witnesses: Witness[] = [];
  readonly onProgress: () => void;
  readonly #arena: Arena;
  readonly #options: CrowdOptions;
  readonly #arrivals = new EventEmitter().setMaxListeners(0);
  readonly #gathering: Promise<unknown>[] = [];
  #begun = 0;
  #isDismissed = false;

  constructor(arena: Arena, options: CrowdOptions) {
    this.#arena = arena;
    this.#options = options;
    this.onProgress = options.onProgress;
  }

  async talk(): Promise<void> {
    await Promise.all(Array.from({ length: SEATS }, () => this.#fillSeat()));
    await Promise.all(this.#gathering);
  }

  /** Resolves once this share of the conversations has begun. */
  async reaches(share: number): Promise<void> {
    const { signal } = this.#arena;
    while (this.#begun < share * this.#options.size) await once(this.#arrivals, "begun", { signal });
  }

  dismiss(): void {
    this.#isDismissed = true;
  }

  async #fillSeat(): Promise<void> {
    const { size } = this.#options;
    while (this.#begun < size) {
      const index = this.#begun++;
      this.#arrivals.emit("begun");
      const [least, isFollowed] = size > SEATS ? [MESSAGES, index % FOLLOWED_EVERY === 0] : [1, true];
      const goesOn = (sent: number) => sent < least || (this.#begun === size && !this.#isDismissed);
      const witness = newWitness(`agent/c${index}`);
      this.witnesses.push(witness);
      await new User(this.#arena, witness, index).converse({ isFollowed, goesOn });
      this.#gathering.push(this.#arena.watch(this.#gather(witness)));
    }
  }

  async #gather(witness: Witness): Promise<void> {
    const family = await this.#options.histories.gather(witness.workflowId);
    for (const workflowId of family.filter((each) => each.includes("/sub-"))) {
      this.witnesses.push(await witnessSubAgent(this.#arena, workflowId));
    }
    witness.isWhole = true;
    this.onProgress();
  }
}
