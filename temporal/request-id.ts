// Reaches into the SDK, which has no public option for the request id of a start. Temporal starts only one run for a
// request id, and that is what keeps two rival retries from both starting a closed run again.
// Checked against the SDK by test/deploy/sdk.test.ts.
import type { WorkflowStartOptions } from "@temporalio/client";

const INTERNAL_OPTIONS = Symbol.for("__temporal_internal_client_workflow_start_options");

export function withRequestId(options: WorkflowStartOptions, requestId: string): WorkflowStartOptions {
  return { ...options, ...{ [INTERNAL_OPTIONS]: { requestId } } };
}
