import { type AuditRecord, AUDIT_VERSION as version } from "../../core/wire/audit.ts";
import type { AuditBackend, Batch } from "./backend.ts";
import { dayOf, type Head, newChainName } from "./chain.ts";
import type { Signer } from "./signer.ts";

const FOLLOWED_CHAINS = 16;

/** Extends one writer's chain. Its caller makes one append at a time. */
export class Appender {
  readonly #backend: AuditBackend;
  readonly #signer: Signer;
  #head: Head | undefined;

  constructor(backend: AuditBackend, signer: Signer) {
    this.#backend = backend;
    this.#signer = signer;
  }

  async append(records: readonly AuditRecord[]): Promise<void> {
    const kept = this.#head && dayOf(this.#head.chain) === dayOf(new Date()) ? this.#head : undefined;
    // After a failure nobody knows where the chain ends, so the next append begins another.
    this.#head = undefined;
    const follows = kept ? undefined : await this.#backend.newest(FOLLOWED_CHAINS);
    const from = kept ?? { version, chain: newChainName(), seq: 0, last: "" };
    for (let left = records; left.length > 0; ) {
      const { batch, head } = this.#batchOf(left, from, follows);
      const known = new Set(await this.#backend.append(batch));
      if (known.size === 0) {
        this.#head = head;
        return;
      }
      left = left.filter(({ id }) => !known.has(id));
    }
    this.#head = kept;
  }

  #batchOf(records: readonly AuditRecord[], from: Head, follows: string[] | undefined): { batch: Batch; head: Head } {
    const { chain } = from;
    let head = from;
    const rows = records.map((record) => {
      const seq = head.seq + 1;
      const link = { version, chain, seq, prev: head.last, follows: seq === 1 ? follows : undefined, record };
      const { text, mac } = this.#signer.sign("link", link);
      head = { version, chain, seq, last: mac };
      return { seq, record, line: text };
    });
    const emptyHead = from.seq === 0 ? this.#signer.sign("head", from).text : undefined;
    return { head, batch: { chain, rows, head: this.#signer.sign("head", head).text, emptyHead } };
  }
}
