import { createContext } from "preact";
import type { Session } from "../net/session.ts";

/** Every view under `App` has one. */
export const CurrentSession = createContext(undefined as unknown as Session);

/** The conversation that is shown: its path at the gateway and, once it exists, its id in Temporal. */
export const CurrentConversation = createContext<{ path: string; workflowId?: string | undefined }>({ path: "" });
