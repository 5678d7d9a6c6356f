import { MEDIA_FORMATS } from "../../core/define/attachment.ts";
import { descriptionOf } from "../json-rpc.ts";
import { Refusal } from "../refusal.ts";
import type { Arrival, PublicDocument } from "../route.ts";

const CARD = ".well-known/agent-card.json";

/** A client resolves the card's path against the URL that it is given, with or without a last slash. */
export const AGENT_CARD: PublicDocument = {
  paths: [`/agents/{agent}/${CARD}`, `/agents/{agent}/a2a/${CARD}`, `/${CARD}`],
  read(at, isSignedIn) {
    if (!isSignedIn) {
      if (at.agent === undefined) throw new Refusal("unauthenticated", "Sign in, or give the agent's own URL.");
      return cardOf({ ...at, agent: at.agent }, false);
    }
    const { agents } = at.options;
    const agent = at.agent ?? (agents.length === 1 ? agents[0] : undefined);
    return agent !== undefined && agents.includes(agent) ? cardOf({ ...at, agent }, true) : undefined;
  },
};

/**
 * The card in A2A's JSON. It is made from the gateway's options alone, so it cannot show instructions or tools.
 * Clients read a card to learn how to sign in, so until then every name has one, which says nothing else.
 */
export function cardOf({ options, request, baseUrl, agent }: Arrival & { agent: string }, isSignedIn: boolean): object {
  const url = `${baseUrl}/agents/${encodeURIComponent(agent)}/a2a`;
  const description = isSignedIn ? descriptionOf(options, agent) : "Sign in, and get the extended card.";
  const bearer = { scheme: "bearer", ...(typeof options.auth === "object" && { bearerFormat: "JWT" }) };
  // A 0.3 client sends no version. It gets its own fields too, and each version ignores the other's.
  const isOld = !request.headers.get("a2a-version")?.startsWith("1");
  return {
    name: agent,
    description,
    version: "1",
    supportedInterfaces: ["1.0", "0.3"].map((protocolVersion) => ({
      url,
      protocolBinding: "JSONRPC",
      protocolVersion,
    })),
    ...(isOld && {
      url,
      preferredTransport: "JSONRPC",
      protocolVersion: "0.3.0",
      supportsAuthenticatedExtendedCard: true,
    }),
    capabilities: { streaming: true, pushNotifications: false, extendedAgentCard: true },
    defaultInputModes: [...Object.keys(MEDIA_FORMATS), "application/json"],
    defaultOutputModes: ["text/plain", "application/json"],
    skills: [{ id: agent, name: agent, description, tags: [agent] }],
    ...(options.auth && {
      securitySchemes: { bearer: { httpAuthSecurityScheme: bearer, ...(isOld && { type: "http", ...bearer }) } },
      securityRequirements: [{ schemes: { bearer: { list: [] } } }],
      ...(isOld && { security: [{ bearer: [] }] }),
    }),
  };
}
