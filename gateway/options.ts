import { z } from "zod";
import type { Client } from "../client/index.ts";
import { GATEWAY_OPTIONS, gatewayAgentsOption } from "../core/checks/gateway.ts";
import { checkOptions, functionOption, optionsObject } from "../core/checks/options.ts";
import type { GatewayConfig, GatewayLimits } from "../core/define/gateway.ts";

export interface GatewayOptions extends GatewayConfig {
  /** A client from `connect`. You close it yourself. */
  client: Pick<Client, "conversationOf" | "list" | "requests" | "finishSignIn" | "hasStorage">;
  /** The agents that the gateway serves. */
  agents: readonly string[];
  /** The path at which the gateway is mounted, like `/chat`. Leave it out if your router strips that path. */
  basePath?: string;
  /** Is called with each outage and bug, and not with a caller's mistakes. Default `console.error`. */
  onError?: (error: unknown) => void;
}

export interface ResolvedOptions extends GatewayOptions {
  limits: Required<GatewayLimits>;
  /** The limit on a body that holds files. */
  uploadBytes: number;
  onError: (error: unknown) => void;
}

const LIMITS: Required<GatewayLimits> = {
  bodyBytes: 1024 * 1024,
  requestsPerMinute: 300,
  messagesPerMinute: 30,
  streamsPerUser: 16,
  streams: 1000,
  keepAlive: "15s",
  stall: "60s",
};

/** The most files that one message may have, in base64, with its text. */
const UPLOAD_BYTES = 18 * 1024 * 1024;

const optionsInput = optionsObject({
  ...GATEWAY_OPTIONS,
  client: z.custom((client) => typeof (client as Client)?.conversationOf === "function", "expected `await connect()`"),
  agents: gatewayAgentsOption,
  basePath: z
    .string()
    .regex(/^(\/[\w.~-]+)+$/, 'expected a path like "/chat", with no slash at its end')
    .optional(),
  onError: functionOption.optional(),
}).refine(({ agents, descriptions = {} }) => Object.keys(descriptions).every((name) => agents.includes(name)), {
  path: ["descriptions"],
  error: "expected only the names of agents that are served",
});

export function resolveOptions(options: GatewayOptions): ResolvedOptions {
  checkOptions(optionsInput, options, "createGateway");
  const given = Object.entries(options.limits ?? {}).filter(([, value]) => value !== undefined);
  return {
    ...options,
    limits: { ...LIMITS, ...Object.fromEntries(given) },
    uploadBytes: options.limits?.bodyBytes ?? UPLOAD_BYTES,
    onError: options.onError ?? ((error) => console.error("Outlast gateway:", error)),
  };
}
