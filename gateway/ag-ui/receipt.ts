import { isDeepStrictEqual } from "node:util";
import { z } from "zod";
import { isJsonObject } from "../../core/base/json.ts";
import type { AgUiEvent, RunInput } from "./protocol.ts";

/** The newest user's message that a client has been sent and, once that turn has ended, the cursor of its end. */
export type Received = z.infer<typeof receivedSchema>;

const receivedSchema = z.object({ messageId: z.string(), end: z.string().optional() });

/**
 * What a client has been sent, kept in AG-UI's state, which it sends back with each run. A history alone does not say
 * whether the client has dropped the messages that it lacks, or never had them.
 */
export class Receipt {
  /** What it had when the run began. Undefined for a client that keeps no state, or has had no run. */
  readonly before: Received | undefined;
  readonly #hasState: boolean;
  #now: Received | undefined;

  constructor({ state }: RunInput) {
    this.#hasState = isJsonObject(state);
    this.before = isJsonObject(state) ? receivedSchema.safeParse(state.outlast).data : undefined;
    this.#now = this.before;
  }

  /** The events that bring the client's state up to date. They leave the rest of that state alone. */
  update(value: Received | undefined): AgUiEvent[] {
    if (!this.#hasState || !value || isDeepStrictEqual(value, this.#now)) return [];
    this.#now = value;
    return [{ type: "STATE_DELTA", delta: [{ op: "add", path: "/outlast", value }] }];
  }
}
