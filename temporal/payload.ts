import type { Client } from "@temporalio/client";
import { defaultPayloadConverter, type Payload } from "@temporalio/common";

/** Reads a payload from one of Temporal's raw responses, which the SDK has not put through the codec. */
export async function valueIn<T>(
  { temporal }: { temporal: Client },
  payload: Payload | null | undefined,
): Promise<T | undefined> {
  if (!payload) return undefined;
  const [opened = payload] = (await temporal.options.loadedDataConverter.payloadCodecs[0]?.decode([payload])) ?? [];
  return defaultPayloadConverter.fromPayload<T | undefined>(opened);
}
