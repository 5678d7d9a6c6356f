import type { Context } from "@temporalio/activity";
import type { Envelope } from "../core/work.ts";

/** What a worker lends to the heartbeats of its activities. */
export interface HeartbeatHost {
  /** Aborts at the end of the shutdown grace. The SDK cancels an activity only once, so it may not say so itself. */
  graceOver: AbortSignal;
  /** Has these details sent as heartbeats from another thread, if the next call of this is late. It never rejects. */
  backUp(context: Context, envelope: Envelope): Promise<void>;
  release(context: Context): void;
}

/** The worker's interceptor enters each activity here. */
export const heartbeatHosts = new WeakMap<Context, HeartbeatHost>();
