import { type ActorName, actorKey } from "../base/actor.ts";

export const PRIORITIES = ["live", "batch"] as const;

/** `live` is for a turn that someone waits for. It goes before `batch`, for a model's quota and for worker slots. */
export type Priority = (typeof PRIORITIES)[number];

/** Temporal's priority keys. The lower goes first, and 3 is what a task with no key has. */
export const PRIORITY_KEYS: Record<Priority, number> = { live: 3, batch: 4 };

/** The activity that stands in a model's queue. No worker runs it: one completes it when the quota has room. */
export const PERMIT_ACTIVITY = "outlast.quota";

export interface PermitTask {
  /** An estimate of the request's input. */
  tokens: number;
}

/** The right to one request. */
export interface Permit {
  /** The tokens that were charged for it, which its reply settles. */
  charged: number;
  /** How long until its place in the pace comes. */
  waitMs: number;
  /** The provider has been failing every request, so the wait was part of an outage. */
  down?: true;
}

/** Where requests to one model wait. */
export interface ModelQueue {
  name: string;
  /** Throttling has set the pace, and not the model's `quota`. */
  learned?: true;
}

/** Part of a reply's or a summary's task. Without it, the task is from a workflow that cannot queue, and never waits. */
export interface Paced {
  quota?: PermitTask & { priority: Priority; variant?: string | undefined; charged?: number | undefined };
}

/** The task queue of a model's permits of one priority. */
export function permitQueueOf(name: string, priority: Priority): string {
  return `${name}/${priority}`;
}

/** Temporal's fairness key for an actor's work: a hash of its tenant, or else of itself. Encryption keys the hash. */
export function fairnessKeyOf(actor: ActorName, names: { of(...values: unknown[]): [string, ...string[]] }): string {
  const owner = actor.tenant === undefined ? { actor: actorKey(actor) } : { tenant: actor.tenant };
  return names.of("fairness", owner)[0].slice(0, 12);
}
