/** Values in the tab's session storage: they outlast a reload, and go with the tab. A browser may refuse to store. */
export class Saved {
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
