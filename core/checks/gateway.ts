import { z } from "zod";
import { AGENT_NAME } from "../base/names.ts";
import { ALGORITHMS, type GatewayConfig, isLoopbackHost, jwksUrlOf } from "../define/gateway.ts";
import { countOption, either, functionOption, optionsObject, orFunction, timeoutOption } from "./options.ts";

function isSafeUrl(text: string): boolean {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  return url?.protocol === "https:" || (url?.protocol === "http:" && isLoopbackHost(url.hostname));
}

const name = z.string().min(1);
const names = z.union([name, z.array(name).min(1)], { error: "expected a string, or a list of them" });

const jwtOption = optionsObject({
  issuer: name,
  audience: names.optional(),
  clientId: names.optional(),
  jwksUrl: name.optional(),
  jwksCooldown: timeoutOption.optional(),
  algorithms: z.array(z.enum(ALGORITHMS)).min(1).optional(),
  tenantClaim: name.optional(),
  actorPrefix: name.max(40).optional(),
  claims: z.array(name).optional(),
  forwardToken: z.boolean().optional(),
})
  .refine(
    ({ audience, clientId }) => (audience === undefined) !== (clientId === undefined),
    "set either audience or, for Cognito's access tokens, clientId. Without one, any app's tokens would pass.",
  )
  .refine((jwt) => isSafeUrl(jwksUrlOf(jwt)), "the keys must come over https. Set jwksUrl to where they are.");

const issuersOption = z
  .array(jwtOption)
  .min(1)
  .refine((all) => new Set(all.map(({ issuer }) => issuer)).size === all.length, "an issuer is listed twice")
  .refine(
    (all) => all.every((a) => all.every((b) => a === b || !(a.actorPrefix ?? "").startsWith(b.actorPrefix ?? ""))),
    "give each issuer an actorPrefix that no other begins with, since two may have the same subject",
  );

const authOption = orFunction(either((auth) => (Array.isArray(auth) ? issuersOption : jwtOption)));

const originOption = z
  .string()
  .refine(
    (text) => URL.canParse(text) && new URL(text).origin === text,
    'expected an origin with no path, like "https://app.example.com"',
  );

export const gatewayAgentsOption = z
  .array(z.string().regex(AGENT_NAME, "expected an agent's name"), {
    error: "expected the names of the agents to serve",
  })
  .min(1, "name at least one agent");

export const GATEWAY_OPTIONS = {
  agents: gatewayAgentsOption.optional(),
  descriptions: z.record(z.string(), name.max(2000)).optional(),
  auth: authOption.optional(),
  isApprover: functionOption.optional(),
  isOperator: functionOption.optional(),
  mayApprove: functionOption.optional(),
  showInternals: z.union([z.boolean(), functionOption]).optional(),
  cors: z.array(originOption).optional(),
  limits: optionsObject({
    bodyBytes: countOption.optional(),
    requestsPerMinute: countOption.optional(),
    messagesPerMinute: countOption.optional(),
    streamsPerUser: countOption.optional(),
    streams: countOption.optional(),
    keepAlive: timeoutOption.optional(),
    stall: timeoutOption.optional(),
  }).optional(),
  temporalUi: z.url({ protocol: /^https?$/ }).optional(),
};

/** For a config whose other checks have passed. */
export function checkServedAgents(config: object, context: z.RefinementCtx): void {
  const { agents, gateway } = config as { agents: object; gateway?: GatewayConfig };
  const report = (message: string): void => context.addIssue({ code: "custom", path: ["gateway", "agents"], message });
  const all = Object.keys(agents).join(", ");
  if (gateway?.auth && !gateway.agents) report(`with auth, name the agents that users may talk to, among: ${all}`);
  for (const name of gateway?.agents ?? []) {
    if (!Object.hasOwn(agents, name)) report(`there is no agent "${name}". There are: ${all}`);
  }
}
