import { z } from "zod";
import { type ActorName, isOwner } from "../core/base/actor.ts";
import { ConfigError, ConversationError } from "../core/base/errors.ts";
import { hashText } from "../core/base/hash.ts";
import { optionsObject } from "../core/checks/options.ts";
import type { SignInEnd } from "../core/wire/consent.ts";
import { Grants, type Link } from "../stores/oauth/grants.ts";
import { SealedRecords } from "../stores/oauth/records.ts";
import { isNotFound } from "../temporal/grpc.ts";
import { actorInput } from "./connection/actor.ts";
import { checkInput, invalidInput } from "./connection/input.ts";
import { request } from "./connection/rpc.ts";
import type { Session } from "./connection/session.ts";

export interface SignInOptions {
  /**
   * The user whose browser brought the callback, as your own session names them. Without this check, one user could
   * send their link to another, and get that person's account. Only a server that has one user may pass `"any"`.
   */
  actor: ActorName | "any";
}

/** How a sign-in ended. */
export interface SignIn {
  /** The MCP server's name in the config. */
  server: string;
  /** False if the user refused, or the authorization server did. */
  granted: boolean;
  /** The conversation whose link it was. */
  workflowId: string;
}

const LONGEST_CALLBACK = 16 * 1024;
const signInInput = optionsObject({ actor: z.union([z.literal("any"), actorInput]) });

/** Stores a sign-in's code for a worker to exchange, and wakes each conversation that waits. It needs no worker. */
export async function finishSignIn(session: Session, callback: string | URL, options: SignInOptions): Promise<SignIn> {
  const { actor } = checkInput(signInInput, options, "finishSignIn");
  const { state, code, iss, error } = readCallback(callback);
  const grants = grantsOf(session);
  const link = await linkOf(grants, state);
  if (actor !== "any" && !isOwner(link.grant.actor, actor))
    throw new ConversationError("wrong_actor", "This sign-in link was made for another user, so nothing was stored.");
  checkIssuer(link, iss);

  const end = { verdict: code ? "resolved" : "denied", by: link.grant.actor.id, reason: error } as const;
  const signIn = hashText(state);
  const run = async (): Promise<SignIn> => {
    if (code) await storeCode(grants, link, { signIn, code, iss });
    // The links close last, so that the same callback can finish the work if this process dies.
    const woken = new Set<string>();
    for (;;) {
      const waiting = (await grants.linksBeside(state)).filter((each) => !woken.has(each.state));
      if (waiting.length === 0) break;
      await Promise.all(waiting.map((each) => wake(session, each, end)));
      for (const each of waiting) woken.add(each.state);
    }
    await grants.closeLinks(state);
    return { server: link.server, granted: code !== undefined, workflowId: link.workflowId };
  };
  return grants.records.exclusively(signIn, { result: () => linkOf(grants, state).then(() => undefined), run });
}

function grantsOf({ temporal, stores: { oauth, names } }: Session): Grants {
  if (!oauth) throw new ConfigError("A sign-in is kept sealed, so finishing it needs the workers' OUTLAST_KEYS.");
  return new Grants(new SealedRecords(temporal, oauth), names);
}

async function linkOf(grants: Grants, state: string): Promise<Link> {
  const link = (await grants.linksBeside(state)).find((each) => each.state === state);
  if (link) return link;
  throw new ConversationError("not_found", "This sign-in link has been used, has expired or is not known here.");
}

// No message here shows a value, since the code is a secret.
function readCallback(callback: unknown): { state: string } & Partial<Record<"code" | "iss" | "error", string>> {
  const text = typeof callback === "string" || callback instanceof URL ? String(callback) : "";
  const query = new URLSearchParams(text.length <= LONGEST_CALLBACK ? /\?([^#]*)/.exec(text)?.[1] : "");
  const [state, code, error] = ["state", "code", "error"].map((name) => query.get(name) || undefined);
  if (!state || !(code || error))
    throw invalidInput("finishSignIn takes the callback's URL, whose query has `state`, and `code` or `error`.");
  const iss = query.get("iss") ?? undefined;
  // The model reads the reason, so only a word gets through, as OAuth's own errors are.
  return error ? { state, iss, error: /^\w{1,60}$/.test(error) ? error : "error" } : { state, iss, code };
}

/** RFC 9207. A code from another authorization server must not be sent to this link's. */
function checkIssuer({ authority: { metadata } }: Link, iss: string | undefined): void {
  const isRight =
    iss === undefined ? !metadata?.authorization_response_iss_parameter_supported : iss === metadata?.issuer;
  if (metadata && !isRight) throw invalidInput("The callback's `iss` does not name the link's authorization server.");
}

async function storeCode(
  grants: Grants,
  { grant, authority, client, scopes, verifier, redirectUrl }: Link,
  { signIn, code: value, iss }: { signIn: string; code: string; iss: string | undefined },
): Promise<void> {
  const slot = grants.slot(grant);
  const last = await slot.read();
  if (last?.signIn === signIn) return;
  const savedAt = Math.max(Date.now(), (last?.savedAt ?? 0) + 1);
  const earlier = last?.code ? last.earlier : last;
  await slot.write({
    signIn,
    savedAt,
    authority,
    client,
    scopes,
    earlier,
    code: { value, verifier, redirectUrl, iss },
  });
}

async function wake(
  session: Session,
  { workflowId, requestId }: Link,
  end: Omit<SignInEnd, "requestId">,
): Promise<void> {
  const handle = session.temporal.workflow.getHandle(workflowId);
  await request(session, () => handle.signal("signedIn", { ...end, requestId })).catch((error: unknown) => {
    if (!isNotFound(error)) throw error;
  });
}
