export { outlastAudit } from "./audit/writer.ts";
export { outlastCall } from "./children/background-call.ts";
export { outlastClaim } from "./claims/claim.ts";
export { outlastUnknown } from "./claims/unknown-outcome.ts";
export { outlastConversation } from "./conversation.ts";
export { outlastErase } from "./erase.ts";
export { outlastArchive } from "./rollover/archives.ts";
export { outlastTurnEnd } from "./turn-end.ts";
