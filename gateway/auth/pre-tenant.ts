// A user's conversations from before the gateway had tenants, whose workflow ids name no tenant.
import { LRUCache } from "lru-cache";
import { ConversationError } from "../../client/index.ts";
import { isOwner } from "../../core/base/actor.ts";
import type { Actor } from "../../core/define/tool.ts";
import type { ResolvedOptions } from "../options.ts";
import { type Caller, tenantIn } from "./caller.ts";

const REMEMBERED = 10_000;

/**
 * Each conversation goes to the tenant that its recorded claims name. If they name none, no caller gets it, since the
 * same id in another tenant may be another person.
 */
export class PreTenantConversations {
  readonly #client: ResolvedOptions["client"];
  readonly #owners = new LRUCache<string, Actor>({ max: REMEMBERED });

  constructor(client: ResolvedOptions["client"]) {
    this.#client = client;
  }

  /** Whether there is such a conversation, and the caller's tenant has it or may take it. */
  async isFor(caller: Caller, workflowId: string): Promise<boolean> {
    const owner = this.#owners.get(workflowId) ?? (await this.#readOwner(workflowId));
    if (!owner) return false;
    const tenant = owner.tenant ?? tenantIn(owner.claims, caller.tenantClaim);
    return isOwner({ ...owner, tenant }, caller.actor);
  }

  /** Like `isFor`, and also moves the conversation into the caller's tenant, unless it has ended. */
  async take(caller: Caller, workflowId: string): Promise<boolean> {
    // It may have been given a tenant since, or been deleted.
    this.#owners.delete(workflowId);
    if (!(await this.isFor(caller, workflowId))) return false;
    if (this.#owners.get(workflowId)?.tenant !== undefined) return true;
    this.#owners.delete(workflowId);
    try {
      await this.#client.conversationOf(workflowId, { actor: caller.actor }).adopt();
      return true;
    } catch (error) {
      if (error instanceof ConversationError && error.code !== "unconfirmed") return error.code === "ended";
      throw error;
    }
  }

  async #readOwner(workflowId: string): Promise<Actor | undefined> {
    try {
      const owner = await this.#client.conversationOf(workflowId).actor();
      this.#owners.set(workflowId, owner);
      return owner;
    } catch (error) {
      if (error instanceof ConversationError) return undefined;
      throw error;
    }
  }
}
