export type {
  ApprovalContext,
  Authenticate,
  GatewayConfig,
  GatewayLimits,
  GatewayUser,
  Identity,
  JwtAuth,
} from "../core/define/gateway.ts";
export type { Peer } from "./auth/loopback.ts";
export { createGateway, type Gateway } from "./gateway.ts";
export type { Agents, Conversations, Inbox, Me, Send, Sent, Transcript, TurnResult } from "./http/schemas.ts";
export type { GatewayOptions } from "./options.ts";
export type { GatewayEvent, GatewayRequest, Problem, RequestAnswer } from "./schemas.ts";
