import type { Json, JsonObject } from "../base/json.ts";

/** A question that waits for someone outside. */
export interface Request {
  id: string;
  /** `approval` is answered by `approve` or `deny`, `unknown` by `settle`, and the others by `resolve` or `deny`. */
  kind: "approval" | "unknown" | "result" | "question" | "browser" | "elicitation" | "consent";
  /** The sub-agent that asks. `callId` is then that of the call which it works for. */
  agent?: string;
  callId: string;
  tool: string;
  /** The exact arguments that an approval lets run. For a question, `{ question, choices? }`. See also `Elicitation`. */
  input: Json;
  /** Why it was opened, if not simply because the tool asks for approval. */
  reason?: string;
  /** With `consent`: the link at which the user signs in. Its `input` is `{ server, scopes }`. */
  url?: string;
  /** With `unknown`: when the call began, in ISO 8601. */
  startedAt?: string;
  /** With `unknown`: the key that the tool was given, by which its service can find the call. */
  idempotencyKey?: string;
  /** With `browser`: the tool's effect is `once`, so a page must `take` the call before it runs it. */
  once?: true;
  /** In ISO 8601. */
  expiresAt: string;
}

export interface Decision {
  requestId: string;
  verdict: "approved" | "denied" | "settled" | "resolved" | "expired" | "cancelled";
  by: string;
  reason?: string;
  /** With `approved`: the approver's own arguments. */
  input?: Json;
  /** With `settled`: whether the effect took place. */
  happened?: boolean;
  /** With `settled` or `resolved`: what the call returned. */
  result?: Json;
  /** Set if a message answered a question. */
  messageId?: string;
  /** The sender's own id for the reply that carried this answer. */
  replyId?: string;
  /** With `denied`: a sign-in was only put off, so the next turn that needs it asks again. */
  forNow?: boolean;
}

/** A verdict that a person or a program gives. Outlast alone gives the other two. */
export type AnswerVerdict = Exclude<Decision["verdict"], "expired" | "cancelled">;

interface RequestKind {
  /** The verdicts that answer it. */
  verdicts: AnswerVerdict[];
  /** The gateway role that may give them. Unset if only the owner may. */
  role?: "approver" | "operator";
  /** The verdicts that the conversation's owner may give at the gateway, with no role. */
  ownerVerdicts: AnswerVerdict[];
  /** Its heading in the CLI. */
  title: string;
  /** Completes "<tool> waits for". */
  waitsFor: string;
  /** Follows the request's id, in the error for a verdict that does not answer it. */
  howToAnswer: string;
}

/** Every kind of request. The workflow, the client, the gateway and the CLI all read this table. */
export const REQUEST_KINDS: Record<Request["kind"], RequestKind> = {
  approval: {
    verdicts: ["approved", "denied"],
    role: "approver",
    ownerVerdicts: ["denied"],
    title: "Needs approval",
    waitsFor: "an approval",
    howToAnswer: "asks for an approval. Answer it with approve or deny.",
  },
  unknown: {
    verdicts: ["settled"],
    role: "operator",
    ownerVerdicts: [],
    title: "Outcome unknown",
    waitsFor: "someone to settle its outcome",
    howToAnswer: "holds an unknown outcome. Answer it with settle.",
  },
  result: {
    verdicts: ["resolved", "denied"],
    role: "operator",
    ownerVerdicts: [],
    title: "Waits for a result",
    waitsFor: "a result",
    howToAnswer: "waits for a result. Answer it with resolve or deny.",
  },
  browser: {
    verdicts: ["resolved", "denied"],
    role: "operator",
    ownerVerdicts: ["resolved", "denied"],
    title: "Waits for the browser",
    waitsFor: "a result from its user's browser",
    howToAnswer: "waits for a result from a browser. Answer it with resolve or deny.",
  },
  question: {
    verdicts: ["resolved", "denied"],
    ownerVerdicts: ["resolved", "denied"],
    title: "Asks the user",
    waitsFor: "the user's answer",
    howToAnswer: "is a question. Answer it with a message, or with resolve or deny.",
  },
  elicitation: {
    verdicts: ["resolved", "denied"],
    ownerVerdicts: ["resolved", "denied"],
    title: "An MCP server asks the user",
    waitsFor: "the user's answer to its server",
    howToAnswer: "is an MCP server's question. Accept it with resolve, or decline it with deny.",
  },
  // The callback that ends the sign-in resolves it.
  consent: {
    verdicts: ["denied"],
    ownerVerdicts: ["denied"],
    title: "Needs a sign-in",
    waitsFor: "its user to sign in",
    howToAnswer: "waits for its user to sign in at its link. It can only be denied.",
  },
};

/** What a request of the kind `question` asks. */
export function questionIn({ input }: Pick<Request, "input">): { question: string; choices: string[] } {
  const { question = "", choices = [] } = input as { question?: string; choices?: string[] };
  return { question, choices };
}

/**
 * The `input` of a request of the kind `elicitation`. `resolve` accepts it, and `deny` declines it. A form's result is
 * an object that fits `schema`, a flat JSON Schema. A link's result is not read: it says that the user has been there.
 * `url` is always http or https. All but `server` was written by the MCP server.
 */
export type Elicitation = { server: string; message: string } & (
  | { mode: "form"; schema: JsonObject }
  | { mode: "url"; url: string }
);

/** What a request of the kind `elicitation` asks. */
export function elicitationIn({ input }: Pick<Request, "input">): Elicitation {
  return input as Elicitation;
}

/** What a request of the kind `consent` asks for: the MCP server's name in the config, and the OAuth scopes. */
export function consentIn({ input }: Pick<Request, "input">): { server: string; scopes: string[] } {
  const { server = "", scopes = [] } = input as { server?: string; scopes?: string[] };
  return { server, scopes };
}

export const REQUEST_KIND_NAMES = Object.keys(REQUEST_KINDS) as Request["kind"][];
