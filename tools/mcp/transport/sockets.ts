import { EnvHttpProxyAgent } from "undici";
import { proxyIn } from "./proxy.ts";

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
