// The proxy that the environment names. Every worker loads this file, so what needs undici is in sockets.ts.
import { ConfigError } from "../../../core/base/errors.ts";

const NAMES = ["HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"].flatMap((name) => [name.toLowerCase(), name]);

/** The proxy variables that are set, which a server's program needs as much as the worker does. */
export function proxyVariables(): Record<string, string> {
  return Object.fromEntries(NAMES.flatMap((name) => (process.env[name] ? [[name, process.env[name]]] : [])));
}

/** The passwords in those variables, which a program may echo. */
export function proxyPasswords(): string[] {
  return Object.values(proxyVariables()).flatMap(
    (value) => /^(?:\w+:\/\/)?[^:/]*:(?!\/\/)(.+)@/.exec(value)?.[1] ?? [],
  );
}

/** As in curl, the lower-case name wins, and an address with no scheme is http. No message shows it, for its password. */
export function proxyIn(name: string): string {
  const value = (process.env[name.toLowerCase()] || process.env[name] || "").trim();
  const url = !value || value.includes("://") ? value : `http://${value}`;
  if (!url || (/^https?:/i.test(url) && URL.canParse(url))) return url;
  throw new ConfigError(
    `${name} is not the address of an HTTP proxy. Set it to one such as http://proxy.example:3128.`,
  );
}
