import { isJsonObject } from "../../../core/base/json.ts";
import type { McpServer } from "../../../core/define/mcp.ts";
import { proxyPasswords } from "./proxy.ts";

const SECRET_NAME = /authorization|key|token|secret|passw|cookie|credential/i;
/** Anything shorter is too likely to be an ordinary word. */
const SHORTEST = 8;

/** The values in a server's settings that their names mark as secret. */
export function secretsOf(server: McpServer): string[] {
  const settings =
    "url" in server
      ? [...Object.entries(server.headers ?? {}), ...new URL(server.url).searchParams]
      : Object.entries(server.env ?? {});
  const named = settings.filter(([name]) => SECRET_NAME.test(name));
  return [...named.map(([, value]) => value.replace(/^(Bearer|Basic) /i, "")), ...proxyPasswords()];
}

/** A server may echo what it was sent, and from a result or an error that would reach history and the model. */
export function withoutSecrets<T>(value: T, secrets: readonly (string | undefined)[]): T {
  const long = secrets.filter((secret): secret is string => secret !== undefined && secret.length >= SHORTEST);
  const inText = (text: string): string => long.reduce((rest, secret) => rest.replaceAll(secret, "[secret]"), text);
  const within = (item: unknown): unknown => {
    if (typeof item === "string") return inText(item);
    if (Array.isArray(item)) return item.map(within);
    if (!isJsonObject(item)) return item;
    return Object.fromEntries(Object.entries(item).map(([key, child]) => [inText(key), within(child)]));
  };
  return long.length > 0 ? (within(value) as T) : value;
}
