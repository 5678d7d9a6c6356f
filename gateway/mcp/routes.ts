import { z } from "zod";
import { loadPeer } from "../../core/base/peer.ts";
import { agentContextOf, serveRpc } from "../json-rpc.ts";
import { type Arrival, type PublicDocument, route } from "../route.ts";
import { json } from "../schemas.ts";

const PATH = "/agents/{agent}/mcp";
const METADATA = "/.well-known/oauth-protected-resource";
const params = z.object({ agent: z.string() });

const shared = { path: PATH, params, reply: json, challenge };

const call = route({
  ...shared,
  name: "callMcp",
  method: "post",
  summary: "An MCP server over Streamable HTTP, whose one tool, `ask`, sends the agent a message.",
  handle: ({ params }, context) =>
    serveRpc(context, params.agent, async (own, message) => (await load()).serveMcp(own, message)),
});

const resume = route({
  ...shared,
  name: "resumeMcp",
  method: "get",
  summary: "Go on with an MCP call whose stream broke. There is no other stream to listen on.",
  headers: { "Last-Event-ID": "From that stream. Without it the status is 405." },
  async handle({ params }, context) {
    const own = agentContextOf(context, params.agent);
    const eventId = context.request.headers.get("last-event-id");
    return eventId ? (await load()).resumeMcp(own, eventId) : notAllowed();
  },
});

const end = route({
  ...shared,
  name: "endMcpSession",
  method: "delete",
  summary: "Always 405, which tells an MCP client that the server keeps no session.",
  handle: async () => notAllowed(),
});

export const MCP_ROUTES = [call, resume, end];

/** RFC 9728: where an MCP client gets its token. A custom `auth` function names no issuer, so it has none. */
export const RESOURCE_METADATA: PublicDocument = {
  paths: [METADATA + PATH],
  read({ options: { auth }, baseUrl, agent = "" }) {
    if (typeof auth !== "object") return undefined;
    return {
      resource: `${baseUrl}/agents/${encodeURIComponent(agent)}/mcp`,
      authorization_servers: [auth].flat().map(({ issuer }) => issuer),
      bearer_methods_supported: ["header"],
    };
  },
};

function challenge({ options, baseUrl, agent = "" }: Arrival): string | undefined {
  if (typeof options.auth !== "object") return undefined;
  return `Bearer resource_metadata="${baseUrl}${METADATA}/agents/${encodeURIComponent(agent)}/mcp"`;
}

function load(): Promise<typeof import("./serve.ts")> {
  return loadPeer(import("./serve.ts"), "@modelcontextprotocol/server", "Serving MCP");
}

function notAllowed(): Response {
  return new Response(null, { status: 405, headers: { allow: "POST" } });
}
