import type { Agents, Limits, Me } from "../../http/schemas.ts";
import { Api, type ApiError, apiErrorOf } from "./api.ts";
import { FileStore } from "./file-store.ts";
import { Outbox } from "./outbox.ts";
import { backoffMs, pause } from "./pause.ts";
import { relaySignIns } from "./sign-in-relay.ts";
import { isToken, saveToken, TabStorage } from "./storage.ts";

/** One user's use of the page, for as long as one token lasts. */
export interface Session {
  api: Api;
  me: Me;
  agents: string[];
  limits: Limits;
  outbox: Outbox;
  fileStore: FileStore;
  storage: TabStorage;
  hasToken: boolean;
}

export type Access =
  | { state: "starting"; problem?: string }
  | { state: "signed_out"; why: "no_token" | "expired" | "refused"; problem?: string }
  | { state: "ready"; session: Session };

/** Asks the gateway who this is, until it says. It goes on to report if the gateway later refuses the token. */
export async function openSession(
  token: string | undefined,
  signal: AbortSignal,
  report: (access: Access) => void,
): Promise<void> {
  if (token !== undefined && !isToken(token)) {
    return report({ state: "signed_out", why: "refused", problem: "A token is one word of ASCII characters." });
  }
  saveToken(token);
  const api = new Api(token, (error) => signal.aborted || report(signedOut(token, error)));
  for (let failures = 0; !signal.aborted; failures++) {
    try {
      const [me, { agents }, limits] = await Promise.all([
        api.get<Me>("/me", signal),
        api.get<Agents>("/agents", signal),
        api.get<Limits>("/limits", signal),
      ]);
      const storage = new TabStorage(me.id);
      const fileStore = new FileStore(me.id);
      const outbox = new Outbox({ api, storage, fileStore }, signal);
      const session = {
        api,
        me,
        agents: agents.map(({ name }) => name),
        limits,
        outbox,
        fileStore,
        storage,
        hasToken: !!token,
      };
      relaySignIns(session, signal);
      return report({ state: "ready", session });
    } catch (thrown) {
      const error = apiErrorOf(thrown);
      if (error.needsSignIn || signal.aborted) return;
      report({ state: "starting", problem: error.message });
      await pause(backoffMs(failures, error), signal);
    }
  }
}

function signedOut(token: string | undefined, { code, message }: ApiError): Access {
  if (code === "token_expired") return { state: "signed_out", why: "expired" };
  return token ? { state: "signed_out", why: "refused", problem: message } : { state: "signed_out", why: "no_token" };
}
