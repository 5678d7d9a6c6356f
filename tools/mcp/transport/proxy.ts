import { EnvHttpProxyAgent } from "undici";
import { ConfigError } from "../../../core/base/errors.ts";

const NAMES = ["HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"].flatMap((name) => [name.toLowerCase(), name]);

/** Sockets that go through the proxy which the environment names for each address. */
export function openSockets(): EnvHttpProxyAgent {
  return new EnvHttpProxyAgent({
    httpProxy: proxyIn("HTTP_PROXY"),
    httpsProxy: proxyIn("HTTPS_PROXY"),
    noProxy: process.env.no_proxy || process.env.NO_PROXY || "",
    // Many proxies allow a tunnel only to port 443.
    proxyTunnel: false,
    // The built-in fetch gives up after five silent minutes, whatever the tool's timeout.
    headersTimeout: 0,
    bodyTimeout: 0,
  });
}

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
function proxyIn(name: string): string {
  const value = (process.env[name.toLowerCase()] || process.env[name] || "").trim();
  const url = !value || value.includes("://") ? value : `http://${value}`;
  if (!url || (/^https?:/i.test(url) && URL.canParse(url))) return url;
  throw new ConfigError(
    `${name} is not the address of an HTTP proxy. Set it to one such as http://proxy.example:3128.`,
  );
}
