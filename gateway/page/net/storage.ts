/** Values in the tab's session storage: they outlast a reload, and go with the tab. A browser may refuse to store. */
export class TabStorage {
  readonly #prefix: string;

  /** Gateways under different paths share an origin, and so do the users of one tab. */
  constructor(user = "") {
    this.#prefix = `outlast.1 ${JSON.stringify([location.pathname.replace(/\/$/, ""), user])} `;
  }

  get<T>(key: string): T | undefined {
    try {
      return JSON.parse(sessionStorage.getItem(this.#prefix + key) ?? "") as T;
    } catch {
      return undefined;
    }
  }

  set(key: string, value: unknown): void {
    try {
      if (value === undefined) sessionStorage.removeItem(this.#prefix + key);
      else sessionStorage.setItem(this.#prefix + key, JSON.stringify(value));
    } catch {
      // The page holds the value too, until it is reloaded.
    }
  }

  clear(): void {
    try {
      for (const key of Object.keys(sessionStorage)) if (key.startsWith(this.#prefix)) sessionStorage.removeItem(key);
    } catch {
      // Then nothing was stored.
    }
  }
}

/** The token and the last route, which are needed before the user is known. */
const storage = new TabStorage();

/**
 * Takes a token out of `#token=…`, if the address has one, and goes back to where the tab last was. A browser sends a
 * fragment to no server, not even as a referrer.
 */
export function takeToken(): string | undefined {
  const given = new URLSearchParams(location.hash.slice(1)).get("token");
  if (given === null) {
    saveRoute();
    return undefined;
  }
  history.replaceState(null, "", location.pathname + location.search + (storage.get<string>("place") ?? ""));
  return given;
}

export function saveRoute(): void {
  storage.set("place", location.hash);
}

export function savedToken(): string | undefined {
  return storage.get<string>("token");
}

export function saveToken(token: string | undefined): void {
  storage.set("token", token);
}

/** Whether a header can carry it. For any other text, `fetch` throws the same error as for a network that is down. */
export function isToken(text: string): boolean {
  return /^[\x21-\x7e]+$/.test(text);
}
