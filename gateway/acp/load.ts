import { loadPeer } from "../../core/base/peer.ts";

/** The part of this folder that needs the SDK, which is an optional peer. */
export function loadAcp(): Promise<typeof import("./agent.ts")> {
  return loadPeer(import("./agent.ts"), "@agentclientprotocol/sdk", "ACP");
}
