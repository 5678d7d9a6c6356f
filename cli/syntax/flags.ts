// Flags that several commands take.
import { name } from "../arguments.ts";

export const CONFIG = [
  "-c, --config <file>",
  "the config (default: outlast.config.ts, .js or .mjs here)",
  name,
] as const;
export const CONVERSATION = "--conversation <id>";
export const ACTOR = [
  "--actor <id>",
  "the user that the agent acts for (OUTLAST_ACTOR_TOKEN holds any token)",
  name,
] as const;
export const TENANT = ["--tenant <name>", "the tenant of that user", name] as const;
export const ONLY_TENANT = ["--tenant <name>", "only this tenant's", name] as const;
export const ONLY_ISSUER = ["--issuer <url>", "only those of this issuer's users", name] as const;
export const BY = ["--by <name>", "who decides (default: your login name)", name] as const;
export const REASON = ["--reason <text>", "why, for the record"] as const;
export const JSON_OUTPUT = ["--json", "print JSON"] as const;
