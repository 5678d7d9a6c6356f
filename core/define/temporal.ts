import type { ClientInterceptors as SdkClientInterceptors, WorkflowClientInterceptor } from "@temporalio/client";
import type { PayloadCodec } from "@temporalio/common";
import type { WorkerInterceptors } from "@temporalio/worker";

/** The part of Temporal's `DataConverter` that a prebuilt workflow can use. */
export interface DataConverter {
  /** They encode each payload in this order, before Outlast's own encryption. */
  payloadCodecs?: PayloadCodec[] | undefined;
}

/** Temporal's worker interceptors, without those that would run in the workflow. */
export interface Interceptors extends Pick<WorkerInterceptors, "activity"> {
  client?: ClientInterceptors | undefined;
}

export interface ClientInterceptors extends Omit<SdkClientInterceptors, "workflow"> {
  workflow?: WorkflowClientInterceptor[] | undefined;
}
