import { Context } from "@temporalio/activity";
import { ensureApplicationFailure } from "@temporalio/common";
import { grpcCodeOf } from "../temporal/grpc.ts";

/**
 * Makes a failure of the work itself final from attempt `most` on. Temporal cannot tell such a failure from a lost
 * worker or a cut network, so its own limit is the higher `ATTEMPTS.withLost`.
 */
export async function withOwnAttempts<T>(most: number, work: () => Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (error) {
    const { info, cancellationSignal } = Context.current();
    if (info.attempt < most || cancellationSignal.aborted || grpcCodeOf(error) !== undefined) throw error;
    throw Object.assign(ensureApplicationFailure(error), { nonRetryable: true });
  }
}
