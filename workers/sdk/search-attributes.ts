// Reaches into the SDK to take Outlast's search attributes out of a workflow's commands once an operator has deleted
// them. Temporal refuses a task that writes an attribute which the namespace lacks, so the run would be wedged.
// Checked against the SDK by test/operations/list.test.ts.

import proto from "@temporalio/proto";
import type { NativeConnection } from "@temporalio/worker";
import { causeOf } from "../../core/base/text.ts";
import type { Activities } from "../../core/wire/activities.ts";
import { ATTRIBUTES, PROBE_QUERY } from "../../core/wire/search.ts";
import { GRPC, grpcCodeOf } from "../../temporal/grpc.ts";
import type { Activation, Guard } from "./guarded-worker.ts";

const { WorkflowActivationCompletion: Completion } = proto.coresdk.workflow_completion;
const KEYWORD = proto.temporal.api.enums.v1.IndexedValueType.INDEXED_VALUE_TYPE_KEYWORD;
const NAMES: readonly string[] = Object.values(ATTRIBUTES);
const RPC_MS = 5000;
const RECHECK_MS = 30_000;
/** The reason that the SDK gives when it evicts a run whose task Temporal refused. Other errors have it too. */
const { FATAL } = proto.coresdk.workflow_activation.RemoveFromCache.EvictionReason;
/** Temporal refuses an empty upsert. This one clears an attribute that every namespace has and nothing sets any more. */
const NO_CHANGE = {
  BinaryChecksums: { metadata: { encoding: Buffer.from("json/plain") }, data: Buffer.from("null") },
};

interface SearchOptions {
  connection: NativeConnection;
  namespace: string;
  /** With false, no turn begins to write them. The guard still covers a conversation that has them from before. */
  wanted: boolean;
  warn(message: string): void;
}

/** Tells each turn whether the namespace has the search attributes, and guards a turn against their later deletion. */
export class SearchAttributes implements Guard {
  readonly #options: SearchOptions;
  /** Whether the namespace has the attributes. Unset until Temporal has answered. */
  #present: boolean | undefined;
  #isStripping = false;
  #checkedAt = 0;

  constructor(options: SearchOptions) {
    this.#options = options;
  }

  /** Adds `indexed` to the activity's result. The history records that, so the workflow may branch on it. */
  addToResultOf(resolve: Activities["outlast.agent"]): Activities["outlast.agent"] {
    return async (task) => ({ ...(await resolve(task)), ...(this.#mayWrite() && { indexed: true as const }) });
  }

  /** The SDK does not say why Temporal refused a task, so the attributes are looked for before it is run again. */
  async before({ jobs }: Activation): Promise<undefined> {
    if (this.#isStripping) return this.#recheck();
    if (!jobs.some(({ removeFromCache }) => removeFromCache?.reason === FATAL)) return;
    const wasPresent = this.#present;
    this.#isStripping = (await this.#check()) === false;
    if (wasPresent && this.#isStripping) this.#options.warn(`The search attributes are gone. ${this.#fix()}`);
  }

  /** Replay compares the kinds of commands and not their values, so each command stays, with ours taken out. */
  after(completion: Uint8Array): Uint8Array {
    if (!this.#isStripping) return completion;
    const decoded = Completion.decodeDelimited(completion);
    for (const command of decoded.successful?.commands ?? []) {
      const upserted = command.upsertWorkflowSearchAttributes?.searchAttributes;
      const written = (upserted ?? command.continueAsNewWorkflowExecution?.searchAttributes)?.indexedFields ?? {};
      for (const name of NAMES) delete written[name];
      if (upserted && Object.keys(written).length === 0) upserted.indexedFields = NO_CHANGE;
    }
    return Completion.encodeDelimited(decoded).finish();
  }

  #mayWrite(): boolean {
    if (!this.#options.wanted) return false;
    this.#recheck();
    return this.#present === true;
  }

  /** Checks again in the background, if the last check is old. */
  #recheck(): undefined {
    if (Date.now() - this.#checkedAt > RECHECK_MS) void this.#check();
  }

  /** Asks by a query, since Temporal Cloud has no operator service. Undefined if Temporal did not answer. */
  async #check(): Promise<boolean | undefined> {
    const { connection, namespace } = this.#options;
    this.#checkedAt = Date.now();
    try {
      await this.#rpc(() => connection.workflowService.countWorkflowExecutions({ namespace, query: PROBE_QUERY }));
      [this.#present, this.#isStripping] = [true, false];
    } catch (error) {
      if (grpcCodeOf(error) !== GRPC.invalidArgument) return undefined;
      this.#present = false;
    }
    return this.#present;
  }

  /** Adds the attributes that the namespace lacks, where that is allowed. It never fails. */
  async register(): Promise<void> {
    const { connection, namespace, wanted, warn } = this.#options;
    if (!wanted || (await this.#check())) return;
    const { operatorService: operator } = connection;
    try {
      const { customAttributes } = await this.#rpc(() => operator.listSearchAttributes({ namespace }));
      const missing = NAMES.filter((name) => !(name in customAttributes));
      const searchAttributes = Object.fromEntries(missing.map((name) => [name, KEYWORD]));
      if (missing.length > 0) await this.#rpc(() => operator.addSearchAttributes({ namespace, searchAttributes }));
      await this.#check();
    } catch (error) {
      // Another worker may have been quicker.
      if (await this.#check()) return;
      warn(`The search attributes are not registered (${causeOf(error, 200)}), so lists are slower. ${this.#fix()}`);
    }
  }

  async #rpc<T>(send: () => Promise<T>): Promise<T> {
    return this.#options.connection.withDeadline(Date.now() + RPC_MS, send);
  }

  #fix(): string {
    return `Add ${NAMES.join(", ")} to the namespace "${this.#options.namespace}", each as a Keyword.`;
  }
}
