import { defaultPayloadConverter, type Payload } from "@temporalio/common";
import type { Session } from "./session.ts";

/** Reads a payload from one of Temporal's raw responses, which the SDK has not put through the codec. */
export async function valueIn<T>({ stores }: Session, payload: Payload | null | undefined): Promise<T | undefined> {
  if (!payload) return undefined;
  const [opened = payload] = (await stores.dataConverter.payloadCodecs?.[0]?.decode([payload])) ?? [];
  return defaultPayloadConverter.fromPayload<T | undefined>(opened);
}
