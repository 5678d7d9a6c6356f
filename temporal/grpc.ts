// Reads the answers of Temporal's raw gRPC API: their status codes and their payloads.
import { type Client, isGrpcServiceError, WorkflowNotFoundError } from "@temporalio/client";
import { defaultPayloadConverter, type Payload } from "@temporalio/common";

export const GRPC = { invalidArgument: 3, notFound: 5, alreadyExists: 6, permissionDenied: 7, unauthenticated: 16 };

/** The status code of a failed request, also where the SDK has wrapped the error in one of its own. */
export function grpcCodeOf(error: unknown): number | undefined {
  if (isGrpcServiceError(error)) return error.code;
  return error instanceof Error ? grpcCodeOf(error.cause) : undefined;
}

/** Temporal says the same of a workflow that never was and, to a signal or an update, of one that has closed. */
export function isNotFound(error: unknown): boolean {
  return error instanceof WorkflowNotFoundError || grpcCodeOf(error) === GRPC.notFound;
}

/** Reads a payload from one of Temporal's raw responses, which the SDK has not put through the codec. */
export async function valueIn<T>(
  { temporal }: { temporal: Client },
  payload: Payload | null | undefined,
): Promise<T | undefined> {
  if (!payload) return undefined;
  const [opened = payload] = (await temporal.options.loadedDataConverter.payloadCodecs[0]?.decode([payload])) ?? [];
  return defaultPayloadConverter.fromPayload<T | undefined>(opened);
}
