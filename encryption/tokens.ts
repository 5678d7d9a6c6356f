import { actorKey } from "../core/base/actor.ts";
import { ConfigError } from "../core/base/errors.ts";
import { HOW_TO_MAKE_A_KEY, type Keys } from "./keys.ts";

const PURPOSE = "actor token";
const SEALED = /^1\.([\w-]{1,32})\.([\w-]+)$/;

/** Whom a token is for. Copied to any other conversation, actor, tenant or namespace, it does not open. */
interface TokenOwner {
  root: string;
  actorId: string;
  tenant?: string | undefined;
}

/** Both throw a ConfigError that names the fix, and never holds the token. */
export interface Tokens {
  seal(token: string, owner: TokenOwner): string;
  open(sealed: string, owner: TokenOwner): string;
}

export function tokensUnder(keys: Keys | undefined, namespace: string): Tokens {
  const sealer = keys?.sealer(PURPOSE);
  const bindingOf = ({ root, actorId: id, tenant }: TokenOwner): string =>
    JSON.stringify([namespace, root, actorKey({ id, tenant })]);
  return {
    seal(token, owner) {
      if (!sealer) {
        const fix = `Set OUTLAST_KEYS to the workers' value, which \`outlast dev\` keeps in .outlast/keys. ${HOW_TO_MAKE_A_KEY}`;
        throw new ConfigError(`An actor's token is sent only sealed, and there is no key to seal it with. ${fix}`);
      }
      const { keyId, data } = sealer.seal(Buffer.from(token), bindingOf(owner));
      return `1.${keyId}.${Buffer.from(data).toString("base64url")}`;
    },
    open(sealed, owner) {
      const [, keyId, text] = SEALED.exec(sealed) ?? [];
      if (!keyId || !text) throw new ConfigError("The actor's token is not sealed in a form that this worker knows.");
      if (!keys?.has(keyId)) {
        throw new ConfigError(`The actor's token is sealed with key "${keyId}". Add it to this worker's OUTLAST_KEYS.`);
      }
      const openFor = (whom: TokenOwner) =>
        sealer?.open({ keyId, data: Buffer.from(text, "base64url") }, bindingOf(whom));
      // A conversation that a tenant has adopted still has the token that it was sent before.
      const token = openFor(owner) ?? openFor({ ...owner, tenant: undefined });
      if (token) return token.toString();
      const causes = `the client's key "${keyId}" differs from this worker's, or it was sealed for another conversation`;
      throw new ConfigError(`The actor's token does not open: ${causes}.`);
    },
  };
}
