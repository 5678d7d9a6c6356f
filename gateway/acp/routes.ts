import { ServerResponse } from "node:http";
import { z } from "zod";
import { isHandshake } from "../auth/handshake.ts";
import { Refusal } from "../refusal.ts";
import { checkServed, route } from "../route.ts";
import { loadAcp } from "./load.ts";

const connect = route({
  name: "connectAcp",
  method: "get",
  path: "/agents/{agent}/acp",
  summary: "Open a WebSocket that speaks the Agent Client Protocol. It counts as a stream.",
  params: z.object({ agent: z.string() }),
  headers: { "Sec-WebSocket-Protocol": "From a browser, which can set no Authorization: `acp, bearer.<token>`." },
  reply: z.looseObject({ jsonrpc: z.literal("2.0") }).describe("Each text frame on the socket."),
  async handle({ params: { agent } }, context) {
    const { request, connection } = context;
    checkServed(context, agent);
    if (!isHandshake(request)) {
      throw new Refusal("invalid_input", "This route is a WebSocket. Connect with ws:// or wss://.");
    }
    if (!(connection instanceof ServerResponse)) {
      throw new Refusal("invalid_input", "A WebSocket needs the gateway's `listener` or `upgrade`, not its `fetch`.");
    }
    const [{ serveAcp }, { withSocket }] = await Promise.all([loadAcp(), import("./socket.ts")]);
    await withSocket(context, connection.req, (stream) => serveAcp(context, { agent, stream }));
    // The connection has closed by now, so this goes nowhere.
    return new Response(null, { status: 204 });
  },
});

export const ACP_ROUTES = [connect];
