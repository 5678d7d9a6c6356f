import { Saved } from "./saved.ts";

const saved = new Saved();

/**
 * Takes a token out of `#token=…`, if the address has one, and goes back to where the tab last was. A browser sends a
 * fragment to no server, not even as a referrer.
 */
export function takeToken(): string | undefined {
  const given = new URLSearchParams(location.hash.slice(1)).get("token");
  if (given === null) {
    savePlace();
    return undefined;
  }
  history.replaceState(null, "", location.pathname + location.search + (saved.get<string>("place") ?? ""));
  return given;
}

export function savePlace(): void {
  saved.set("place", location.hash);
}

export function savedToken(): string | undefined {
  return saved.get<string>("token");
}

export function saveToken(token: string | undefined): void {
  saved.set("token", token);
}

/** What a header can carry. `fetch` would report anything else as it does a network that is down. */
export function isToken(text: string): boolean {
  return /^[\x21-\x7e]+$/.test(text);
}
