export { outlastConversation } from "./conversation.ts";
