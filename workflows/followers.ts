import { proxySinks, type Sinks, workflowInfo } from "@temporalio/workflow";
import { type FollowerSink, LEASE_MS } from "../core/wire/followers.ts";

const { outlastFollowers: sink } = proxySinks<Sinks & { outlastFollowers: Pick<FollowerSink, keyof FollowerSink> }>();

/** Remembers that a turn is followed. Queries alone write and read this, so it is in no history and decides no command. */
export class FollowerLease {
  #turn: string | undefined;
  #until = 0;

  renew(turn: string): void {
    this.#turn = turn;
    this.#until = workflowInfo().unsafe.now() + LEASE_MS;
    sink.followed(turn);
  }

  remainingMs(turn: string): number {
    return turn === this.#turn ? Math.max(0, this.#until - workflowInfo().unsafe.now()) : 0;
  }
}
