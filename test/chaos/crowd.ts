import type { Arena } from "./arena.ts";
import type { Histories } from "./histories.ts";
import { User } from "./user.ts";
import { newWitness, type Witness, witnessUnattended } from "./witness.ts";

/** This share of the seats is taken at once, and the others when every process is up. */
const EARLY_SHARE = 0.4;
const MESSAGES = 2;
/** Followers poll, so to follow every conversation of a crowd would take much of the machine. */
const FOLLOWED_EVERY = 4;

interface CrowdOptions {
  /** There are at least this many conversations. */
  size: number;
  /** How many go on at once. */
  seats: number;
  histories: Histories;
  onProgress(): void;
}

/**
 * The users. In a full run, each takes a free seat for a few messages, and others come until they are dismissed.
 * In a small run, the same users talk until then.
 */
export class Crowd {
  readonly witnesses: Witness[] = [];
  readonly onProgress: () => void;
  readonly #arena: Arena;
  readonly #options: CrowdOptions;
  readonly #gathering: Promise<unknown>[] = [];
  #begun = 0;
  #isDismissed = false;

  constructor(arena: Arena, options: CrowdOptions) {
    this.#arena = arena;
    this.#options = options;
    this.onProgress = options.onProgress;
  }

  async talk(allUp?: Promise<unknown>): Promise<void> {
    const seats = Array.from({ length: this.#options.seats }, async (_, seat) => {
      if (seat >= EARLY_SHARE * this.#options.seats) await allUp;
      await this.#fillSeat();
    });
    await Promise.all(seats);
    await Promise.all(this.#gathering);
  }

  dismiss(): void {
    this.#isDismissed = true;
  }

  /** Takes in a conversation that no user began. `read` gives what there is to see of it, once it has closed. */
  async admit(workflowId: string, read: () => Promise<Witness>): Promise<void> {
    const witness = newWitness(workflowId);
    this.witnesses.push(witness);
    await this.#options.histories.gather(workflowId);
    Object.assign(witness, await read());
    this.onProgress();
  }

  async #fillSeat(): Promise<void> {
    const { isFull } = this.#arena;
    while (this.#begun < this.#options.size || (isFull && !this.#isDismissed)) {
      const index = this.#begun++;
      const goesOn = (sent: number) => sent === 0 || (!this.#isDismissed && (!isFull || sent < MESSAGES));
      const user = new User(this.#arena, index);
      this.witnesses.push(user.witness);
      await user.converse({ isFollowed: !isFull || index % FOLLOWED_EVERY === 0, goesOn });
      this.#gathering.push(this.#arena.watch(this.#gather(user.witness)));
    }
  }

  async #gather(witness: Witness): Promise<void> {
    const family = await this.#options.histories.gather(witness.workflowId);
    for (const workflowId of family.filter((each) => each.includes("/sub-"))) {
      this.witnesses.push(await witnessUnattended(this.#arena, workflowId));
    }
    witness.isWhole = true;
    this.onProgress();
  }
}
