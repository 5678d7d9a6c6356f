import { extractWWWAuthenticateParams } from "@modelcontextprotocol/client";
import { Challenged } from "./errors.ts";

/** The challenge goes into history and into the link, so a server cannot make it any longer than this. */
const LONGEST = 2000;

/** Throws if the answer asks for a token, or for one with more scopes. The SDK's own error would lose the header. */
export async function throwIfChallenged(response: Response): Promise<void> {
  if (response.status !== 401 && response.status !== 403) return;
  const { error, scope = "", resourceMetadataUrl } = extractWWWAuthenticateParams(response);
  const lacksScope = error === "insufficient_scope";
  if (response.status === 403 && !lacksScope) return;
  await response.body?.cancel();
  const { href = "" } = resourceMetadataUrl ?? {};
  throw new Challenged({
    lacksScope,
    scopes: scope.length <= LONGEST ? scopesIn(scope) : [],
    metadataUrl: (href.length <= LONGEST && href) || undefined,
  });
}

export function scopesIn(text: string): string[] {
  return text.split(/\s+/).filter((scope) => /^[!-~]+$/.test(scope));
}
