import { z } from "zod";
import { loadPeer } from "../../core/base/peer.ts";
import { serveRpc } from "../json-rpc.ts";
import { type PublicDocument, route } from "../route.ts";
import { json } from "../schemas.ts";

const PATH = "/agents/{agent}/mcp";
const METADATA = "/.well-known/oauth-protected-resource";
const params = z.object({ agent: z.string() });

const call = route({
  name: "callMcp",
  method: "post",
  path: PATH,
  summary: "An MCP server over Streamable HTTP, whose one tool, `ask`, sends the agent a message.",
  params,
  reply: json,
  challenge: ({ options, baseUrl, agent = "" }) =>
    typeof options.auth === "object"
      ? `Bearer resource_metadata="${baseUrl}${METADATA}/agents/${encodeURIComponent(agent)}/mcp"`
      : undefined,
  handle: ({ params }, context) =>
    serveRpc(context, params.agent, async (own, message) => {
      const { serveMcp } = await loadPeer(import("./serve.ts"), "@modelcontextprotocol/server", "Serving MCP");
      return serveMcp(own, message);
    }),
});

/** Clients try these two, and know by the status that the server has no stream to listen on and no session to end. */
const others = (["get", "delete"] as const).map((method) =>
  route({
    name: `${method}Mcp`,
    method,
    path: PATH,
    summary: "Always 405, since the MCP server keeps no session.",
    params,
    reply: json,
    handle: async () => new Response(null, { status: 405, headers: { allow: "POST" } }),
  }),
);

export const MCP_ROUTES = [call, ...others];

/** RFC 9728: where an MCP client gets its token. A custom `auth` function names no issuer, so it has none. */
export const RESOURCE_METADATA: PublicDocument = {
  paths: [METADATA + PATH],
  read({ options: { auth, agents }, baseUrl, agent = "" }) {
    if (typeof auth !== "object" || !agents.includes(agent)) return undefined;
    return {
      resource: `${baseUrl}/agents/${agent}/mcp`,
      authorization_servers: [auth].flat().map(({ issuer }) => issuer),
      bearer_methods_supported: ["header"],
    };
  },
};
