// The two lists that pages poll, and the only reads of Temporal's visibility API that an open page causes.

import { LRUCache } from "lru-cache";
import type { ConversationInfo, OpenRequest, Unreadable } from "../client/index.ts";
import { KeyError } from "../core/base/errors.ts";
import { REQUEST_KIND_NAMES, REQUEST_KINDS } from "../core/journal/request.ts";
import type { Caller } from "./auth/caller.ts";
import type { ResolvedOptions } from "./options.ts";
import { Snapshots } from "./snapshots.ts";

/** Temporal sorts by start and not by activity, so this many of each agent's newest are read. */
export const MAX_LISTED = 1000;

/** A conversation that cannot be read is logged again after this long, and not at every poll. */
const LOGGED = { max: 1000, ttl: 3_600_000 };

interface RequestPage {
  requests: OpenRequest[];
  cursor?: string | undefined;
  incomplete?: true | undefined;
}

export class Lists {
  readonly #options: ResolvedOptions;
  readonly #conversations: Snapshots<ConversationInfo[]>;
  readonly #requests: Snapshots<RequestPage>;
  readonly #logged = new LRUCache<string, true>(LOGGED);

  constructor(options: ResolvedOptions, closing: AbortSignal) {
    this.#conversations = new Snapshots(closing);
    this.#requests = new Snapshots(closing);
    this.#options = options;
  }

  /** The person's conversations in all tenants. It lists by id prefix, since routes can reach no others. */
  conversations({ person }: Caller, agent: string): Promise<ConversationInfo[]> {
    return this.#conversations.read(person, agent, async () => {
      const found = await this.#options.client.list({ agent, idPrefix: person, limit: MAX_LISTED });
      for (const { workflowId, unreadable: reason } of found) if (reason) this.#log({ workflowId, reason });
      return found;
    });
  }

  /** The open requests in the caller's tenant that their roles cover. */
  requests(caller: Caller, { limit, after }: { limit?: number; after?: string }): Promise<RequestPage> {
    const { client, agents } = this.#options;
    const tenant = tenantInView(this.#options, caller);
    const roles = { approver: caller.isApprover, operator: caller.isOperator };
    const kind = REQUEST_KIND_NAMES.filter((name) => {
      const { role } = REQUEST_KINDS[name];
      return role && roles[role];
    });
    return this.#requests.read(tenant ?? "", [kind, limit, after], async () => {
      let incomplete: true | undefined;
      const onUnreadable = (unreadable: Unreadable): void => {
        incomplete = true;
        this.#log(unreadable);
      };
      const found = await client.requests({
        agent: agents,
        tenant,
        kind,
        after,
        limit: limit && limit + 1,
        onUnreadable,
      });
      const requests = found.slice(0, limit);
      return { requests, cursor: found.length > requests.length ? requests.at(-1)?.cursor : undefined, incomplete };
    });
  }

  conversationsChanged({ person }: Caller): void {
    this.#conversations.changed(person);
  }

  requestsChanged(caller: Caller): void {
    this.#requests.changed(tenantInView(this.#options, caller) ?? "");
    this.conversationsChanged(caller);
  }

  #log({ workflowId, reason }: Unreadable): void {
    if (this.#logged.has(workflowId)) return;
    this.#logged.set(workflowId, true);
    this.#options.onError(new KeyError(`${workflowId}: ${reason}`));
  }
}

/** Whose requests a caller's roles cover: `null` is the actors with no tenant. With no `auth` it is everyone. */
export function tenantInView({ auth }: ResolvedOptions, { user }: Caller): string | null | undefined {
  return auth ? (user.tenant ?? null) : undefined;
}
