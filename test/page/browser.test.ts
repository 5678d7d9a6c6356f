// The topics run from one file, side by side, so that they share a browser and a worker and their waits overlap.
import { describe } from "vitest";
import { programOrSkip } from "../support/programs.ts";
import { crashes } from "./topics/crashes.ts";
import { delivery } from "./topics/delivery.ts";
import { editing } from "./topics/editing.ts";
import { failures } from "./topics/failures.ts";
import { files } from "./topics/files.ts";
import { keyboard } from "./topics/keyboard.ts";
import { longConversation } from "./topics/long-conversation.ts";
import { mcpServers } from "./topics/mcp-servers.ts";
import { phone } from "./topics/phone.ts";
import { requests } from "./topics/requests.ts";
import { stopping } from "./topics/stopping.ts";
import { untrustedText } from "./topics/untrusted-text.ts";
import { users } from "./topics/users.ts";

/** Those with the longest waits come first. */
const TOPICS = [
  crashes,
  delivery,
  failures,
  requests,
  files,
  stopping,
  editing,
  longConversation,
  users,
  keyboard,
  mcpServers,
  phone,
  untrustedText,
];

// Each test has only a share of the processor, so it gets more time than usual.
describe.skipIf(!(await programOrSkip("chromium"))).concurrent("the chat page", { timeout: 240_000 }, () => {
  for (const addTests of TOPICS) addTests();
});
