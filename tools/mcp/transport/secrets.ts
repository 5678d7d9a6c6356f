import { isJsonObject } from "../../../core/base/json.ts";

/** Anything shorter is too likely to be an ordinary word. */
const SHORTEST = 8;
const MASK = "[secret]";

/** A server may echo what it was sent, and from a result or an error that would reach history and the model. */
export function withoutSecrets<T>(value: T, secrets: readonly (string | undefined)[]): T {
  const long = secrets.filter((secret): secret is string => secret !== undefined && secret.length >= SHORTEST);
  // The longest first, or masking a secret inside another would leave the rest of that one.
  const copies = [...new Set(long.flatMap(escapedForms))].sort((a, b) => b.length - a.length);
  const words = long.flatMap(base64Forms).join("|").replaceAll("+", "\\+");
  // Only a whole word, since a mask in the middle of a file's base64 would corrupt the file.
  const encoded = new RegExp(`(?<![\\w+/-])(?:${words})(?![\\w+/-])`, "g");
  const inText = (text: string): string =>
    copies.reduce((rest, copy) => rest.replaceAll(copy, MASK), text).replace(encoded, MASK);
  const within = (item: unknown): unknown => {
    if (typeof item === "string") return inText(item);
    if (Array.isArray(item)) return item.map(within);
    if (!isJsonObject(item)) return item;
    return Object.fromEntries(Object.entries(item).map(([key, child]) => [inText(key), within(child)]));
  };
  return long.length > 0 ? (within(value) as T) : value;
}

/** As it is, and as a URL, a form or JSON text holds it. */
function escapedForms(secret: string): string[] {
  const inForm = new URLSearchParams({ "": secret }).toString().slice(1);
  // `encodeURIComponent` throws on a lone surrogate, which a Buffer replaces.
  const inUrl = encodeURIComponent(Buffer.from(secret).toString());
  const inJson = JSON.stringify(secret).slice(1, -1);
  return [secret, inUrl, inForm, inJson, inJson.replaceAll("/", "\\/")];
}

/** Alone or as its header, in either alphabet, and without padding. */
function base64Forms(secret: string): string[] {
  return [secret, `Bearer ${secret}`]
    .map((text) => Buffer.from(text))
    .flatMap((bytes) => [bytes.toString("base64").replace(/=+$/, ""), bytes.toString("base64url")]);
}
