export { outlastArchive } from "./archive.ts";
export { outlastAudit } from "./audit-courier.ts";
export { outlastCall } from "./background-call.ts";
export { outlastClaim } from "./claim.ts";
export { outlastConversation } from "./conversation.ts";
export { outlastErase } from "./erase.ts";
export { outlastUnknown } from "./unknown-call.ts";
