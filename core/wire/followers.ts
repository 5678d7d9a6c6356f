// Temporal Cloud bills each heartbeat, so live text goes into heartbeats only while a follower reads it there.

/** The time between two heartbeats with live text. */
export const FRAME_MS = 300;
/** While Redis is up, a model's activity publishes there at least this often, whether or not it has new text. */
export const REPEAT_MS = 1000;
/** How long a query with `follows` counts. A follower repeats it a little sooner. */
export const LEASE_MS = 6000;

/** A workflow tells its worker through this sink that a turn has a follower. */
export interface FollowerSink {
  followed(turn: string): void;
}
