import type { Request } from "../core/request.ts";
import type { Address } from "./link.ts";

export async function unsettledIn(_: Address): Promise<Request[]> {
  return [];
}
