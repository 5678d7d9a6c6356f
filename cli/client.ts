import { userInfo } from "node:os";
import { type Client, type ConversationOptions, connect, type Unreadable } from "../client/index.ts";
import { ConfigError } from "../core/base/errors.ts";
import { note } from "./output/terminal.ts";
import { loadTemporalOptions } from "./temporal-options.ts";

export async function withClient<T>(use: (client: Client) => Promise<T>): Promise<T> {
  const client = await connect(await loadTemporalOptions());
  try {
    return await use(client);
  } finally {
    await client.close();
  }
}

/** The token comes from the environment, since every user of a machine can read a command line. */
export function actingFor({ actor: id, tenant }: { actor?: string; tenant?: string }): ConversationOptions {
  const token = process.env.OUTLAST_ACTOR_TOKEN || undefined;
  if (token && id === undefined) throw new ConfigError("OUTLAST_ACTOR_TOKEN is set. Say whose it is with --actor.");
  if (tenant && id === undefined) throw new ConfigError("--tenant is given. Say which of its users with --actor.");
  return id === undefined ? {} : { actor: { id, tenant, token } };
}

export function noteUnreadable({ workflowId, reason }: Unreadable): void {
  note(`${workflowId} is left out, since it cannot be read. ${reason}`, "yellow");
}

/** Who a decision is recorded under. */
export function decider(by: string | undefined): string {
  try {
    return by ?? userInfo().username;
  } catch {
    throw new ConfigError("This account has no login name. Say who decides with --by.");
  }
}

export interface DecisionOptions {
  by?: string;
  reason?: string;
}
