// Reads the answers of Temporal's raw gRPC API: their status codes and their payloads.
import { type Client, isGrpcServiceError, WorkflowNotFoundError } from "@temporalio/client";
import { defaultPayloadConverter, type Payload, type SerializationContext } from "@temporalio/common";
import { KeyError, LACKS_CODEC } from "../core/base/errors.ts";
import { needsCodec } from "../encryption/codec.ts";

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

/**
 * Reads a payload from one of Temporal's raw responses, which the SDK has not put through the codec. `owner` is the
 * workflow that holds it, with the activity for a heartbeat's details. A user's codec may choose its key by that.
 */
export async function valueIn<T>(
  { temporal }: { temporal: Client },
  payload: Payload | null | undefined,
  owner?: PayloadOwner | null,
): Promise<T | undefined> {
  if (!payload) return undefined;
  const { namespace, loadedDataConverter } = temporal.options;
  const [codec] = loadedDataConverter.payloadCodecs;
  const [opened = payload] = (await codec?.decode([payload], contextOf(namespace, owner ?? {}))) ?? [];
  if (needsCodec(opened)) throw new KeyError(LACKS_CODEC);
  return defaultPayloadConverter.fromPayload<T | undefined>(opened);
}

interface PayloadOwner {
  workflowId?: string | null | undefined;
  activityId?: string | null | undefined;
}

function contextOf(namespace: string, { workflowId, activityId }: PayloadOwner): SerializationContext | undefined {
  if (!workflowId) return undefined;
  return activityId
    ? { type: "activity", namespace, workflowId, activityId, isLocal: false }
    : { type: "workflow", namespace, workflowId };
}
