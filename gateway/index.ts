export type {
  ApprovalContext,
  Authenticate,
  GatewayConfig,
  GatewayLimits,
  GatewayUser,
  Identity,
  JwtAuth,
} from "../core/gateway.ts";
export { createGateway, type Gateway } from "./gateway.ts";
export type { Peer } from "./loopback.ts";
export type { GatewayOptions } from "./options.ts";
export type {
  Agents,
  Conversations,
  GatewayEvent,
  GatewayRequest,
  Inbox,
  Me,
  Problem,
  RequestAnswer,
  Send,
  Sent,
  Transcript,
  TurnResult,
} from "./schemas.ts";
