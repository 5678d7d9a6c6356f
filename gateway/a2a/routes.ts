import { z } from "zod";
import { loadPeer } from "../../core/base/peer.ts";
import { serveRpc } from "../json-rpc.ts";
import { route } from "../route.ts";
import { json } from "../schemas.ts";

const call = route({
  name: "callA2a",
  method: "post",
  path: "/agents/{agent}/a2a",
  summary: "A2A 1.0 and 0.3, as JSON-RPC. The card is at /agents/{agent}/a2a/.well-known/agent-card.json.",
  params: z.object({ agent: z.string() }),
  headers: { "A2A-Version": "1.0 or 0.3. Default: the one that has the method." },
  reply: json,
  handle: ({ params }, context) =>
    serveRpc(context, params.agent, async (own, message) => {
      const { serveA2a } = await loadPeer(import("./serve.ts"), "@a2a-js/sdk", "Serving A2A");
      return serveA2a(own, message);
    }),
});

export const A2A_ROUTES = [call];
