/** A workflow that holds data for conversations names them in its memo under this key, so that a deletion finds it. */
export const OWNERS_MEMO_KEY = "outlastOwners";

export interface Owner {
  /** The conversation at the top. */
  workflowId: string;
  /** Its `actorKey`. */
  actor: string;
  taskQueue: string;
}
