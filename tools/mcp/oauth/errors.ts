import { ToolError } from "../../../core/base/errors.ts";
import { failure, type Outcome } from "../../../core/journal/outcome.ts";
import type { ConsentNeed } from "../../../core/wire/consent.ts";
import { McpFailure } from "../failure.ts";
import { withoutSecrets } from "../transport/secrets.ts";

/** What a server's `WWW-Authenticate` header asks for. */
export interface Challenge extends Pick<ConsentNeed, "scopes" | "metadataUrl"> {
  /** The token is valid, and lacks a scope. */
  lacksScope: boolean;
}

/** A server with `oauth` has turned a request away for its token, which it checks before any handler runs. */
export class Challenged extends McpFailure {
  readonly challenge: Challenge;

  constructor(challenge: Challenge) {
    super(
      "unauthorized",
      challenge.lacksScope ? "The token lacks a scope (HTTP 403)." : "It refused the token (HTTP 401).",
    );
    this.challenge = challenge;
  }

  /** A challenge goes into history, and a server may have quoted a token in it. */
  without(secrets: readonly (string | undefined)[]): Challenged {
    return new Challenged(withoutSecrets(this.challenge, secrets));
  }
}

/** Nothing ran, and nothing can until the actor has signed in. */
export class ConsentNeeded extends ToolError {
  readonly need: ConsentNeed;

  constructor(need: ConsentNeed) {
    super(`The user must sign in to MCP server "${need.server}" first.`);
    this.need = need;
  }

  get outcome(): Outcome {
    return { ...failure("failed", this.message), consent: this.need };
  }
}
