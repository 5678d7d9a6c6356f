import { patched } from "@temporalio/workflow";

/**
 * A 0.1.0 worker would misread this release's spec, and write a history that no later one can replay. It does not know
 * this marker, so it leaves the run to the newer workers. False while the part of a run before the marker is replayed.
 */
export function fenceOffOldWorkers(): boolean {
  return patched("after-0.1");
}
