import { actorKey } from "../core/base/actor.ts";
import { ConfigError } from "../core/base/errors.ts";
import { HOW_TO_MAKE_A_KEY, type Keys, openWith, sealWith } from "./keys.ts";

const PURPOSE = "actor token";
const SEALED = /^1\.([\w-]{1,32})\.([\w-]+)$/;

/** Whom a token is for. Copied to any other conversation, actor, tenant or namespace, it does not open. */
interface TokenOwner {
  root: string;
  actorId: string;
  tenant?: string | undefined;
}

/** Seals and opens an actor's token. A failure is a ConfigError that names the fix and never holds the token. */
export interface Tokens {
  seal(token: string, owner: TokenOwner): string;
  open(sealed: string, owner: TokenOwner): string;
}

export function tokensUnder(keys: Keys | undefined, namespace: string): Tokens {
  const keysById = keys?.derive(PURPOSE) ?? new Map<string, Buffer>();
  const bindingOf = ({ root, actorId: id, tenant }: TokenOwner): string =>
    JSON.stringify([namespace, root, actorKey({ id, tenant })]);
  return {
    seal(token, owner) {
      const [[keyId, key] = []] = keysById;
      if (!key) {
        const fix = `Set OUTLAST_KEYS to the workers' value, which \`outlast dev\` keeps in .outlast/keys. ${HOW_TO_MAKE_A_KEY}`;
        throw new ConfigError(`An actor's token is sent only sealed, and there is no key to seal it with. ${fix}`);
      }
      return `1.${keyId}.${sealWith(key, Buffer.from(token), bindingOf(owner)).toString("base64url")}`;
    },
    open(sealed, owner) {
      const [, keyId, text] = SEALED.exec(sealed) ?? [];
      if (!keyId || !text) throw new ConfigError("The actor's token is not sealed in a form that this worker knows.");
      const key = keysById.get(keyId);
      if (!key) {
        throw new ConfigError(`The actor's token is sealed with key "${keyId}". Add it to this worker's OUTLAST_KEYS.`);
      }
      const openFor = (whom: TokenOwner) => openWith(key, Buffer.from(text, "base64url"), bindingOf(whom));
      // A conversation that a tenant has adopted still has the token that it was sent before.
      const token = openFor(owner) ?? openFor({ ...owner, tenant: undefined });
      if (token) return token.toString();
      const causes = `the client's key "${keyId}" differs from this worker's, or it was sealed for another conversation`;
      throw new ConfigError(`The actor's token does not open: ${causes}.`);
    },
  };
}
