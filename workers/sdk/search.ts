import proto from "@temporalio/proto";
import type { NativeConnection } from "@temporalio/worker";
import { causeOf } from "../../core/base/text.ts";
import type { Activities } from "../../core/wire/activities.ts";
import { ATTRIBUTES, PROBE_QUERY } from "../../core/wire/search.ts";
import type { Activation, Guard } from "./guarded-worker.ts";

const { WorkflowActivationCompletion: Completion } = proto.coresdk.workflow_completion;
const KEYWORD = proto.temporal.api.enums.v1.IndexedValueType.INDEXED_VALUE_TYPE_KEYWORD;
const NAMES: readonly string[] = Object.values(ATTRIBUTES);
const GRPC_INVALID_ARGUMENT = 3;
const RPC_MS = 5000;
const RECHECK_MS = 30_000;
/** Why the SDK drops a run whose task Temporal refused, among other errors. */
const { FATAL } = proto.coresdk.workflow_activation.RemoveFromCache.EvictionReason;
/** Temporal refuses an empty upsert. This one clears an attribute that every namespace has and nothing sets any more. */
const NO_CHANGE = {
  BinaryChecksums: { metadata: { encoding: Buffer.from("json/plain") }, data: Buffer.from("null") },
};

export interface SearchOptions {
  connection: NativeConnection;
  namespace: string;
  /** With false, no turn begins to write them. The guard still covers a conversation that has them from before. */
  wanted: boolean;
  warn(message: string): void;
}

/**
 * Whether the namespace has Outlast's search attributes. Temporal fails a task that writes one which it lacks, and
 * would do so for ever. So a turn is told at its start, and this guard covers a deletion after that.
 */
export class SearchAttributes implements Guard {
  readonly #options: SearchOptions;
  /** Unset until Temporal has said. */
  #present: boolean | undefined;
  #areStripped = false;
  #checkedAt = 0;

  /** Registers them where that is allowed. It never fails. */
  static async open(options: SearchOptions): Promise<SearchAttributes> {
    const attributes = new SearchAttributes(options);
    if (options.wanted && !(await attributes.#check())) await attributes.#register();
    return attributes;
  }

  private constructor(options: SearchOptions) {
    this.#options = options;
  }

  /** The answer becomes part of the history, so the workflow may branch on it. */
  telling(resolve: Activities["outlast.agent"]): Activities["outlast.agent"] {
    return async (task) => ({ ...(await resolve(task)), ...(this.#mayWrite() && { indexed: true as const }) });
  }

  /** The SDK does not say why Temporal refused a task, so the attributes are looked for before it is run again. */
  async before({ jobs }: Activation): Promise<undefined> {
    if (this.#areStripped) return this.#recheck();
    if (!jobs.some(({ removeFromCache }) => removeFromCache?.reason === FATAL)) return;
    const wasPresent = this.#present;
    this.#areStripped = (await this.#check()) === false;
    if (wasPresent && this.#areStripped) this.#options.warn(`The search attributes are gone. ${this.#fix()}`);
  }

  /** Replay compares the kinds of commands and not their values, so each command stays, with ours taken out. */
  after(completion: Uint8Array): Uint8Array {
    if (!this.#areStripped) return completion;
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

  /** Nothing waits for this look. */
  #recheck(): undefined {
    if (Date.now() - this.#checkedAt > RECHECK_MS) void this.#check();
  }

  /** Asks by a query, since Temporal Cloud has no operator service. Any other error than a refusal says nothing. */
  async #check(): Promise<boolean | undefined> {
    const { connection, namespace } = this.#options;
    this.#checkedAt = Date.now();
    try {
      await this.#rpc(() => connection.workflowService.countWorkflowExecutions({ namespace, query: PROBE_QUERY }));
      [this.#present, this.#areStripped] = [true, false];
    } catch (error) {
      if ((error as { code?: number }).code !== GRPC_INVALID_ARGUMENT) return undefined;
      this.#present = false;
    }
    return this.#present;
  }

  async #register(): Promise<void> {
    const { connection, namespace, warn } = this.#options;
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
