export { outlastAudit } from "./audit-courier.ts";
export { outlastCall } from "./background-call.ts";
export { outlastConversation } from "./conversation.ts";
