// Finds the credentials in a server's settings. A harmless value must not count, since masking it would spoil results.
import { existsSync } from "node:fs";
import { unescape as percentDecoded } from "node:querystring";
import type { McpServer } from "../../../core/define/mcp.ts";
import { proxyPasswords } from "./proxy.ts";

type Setting = [name: string, value: string];

/** Anywhere in the name of a header, a URL parameter or an `env` entry. */
const SECRET_NAME = /authorization|key|token|secret|passw|cookie|credential/i;
/** At the end of any name, so that `--tokenizer` and `AUTH_MODE` do not count. */
const SECRET_END =
  /(authorization|key|token|secret|passw(or)?d|passphrase|cookie|credentials?|(^|-)(auth|bearer|jwt|pass|pat|pwd?))$/;
/** Switches, whose next argument is not their value, and the keys of data. */
const HARMLESS_NAME =
  /^-*(no|use|skip|allow|enable|disable|require)-|(^|-)(cache|foreign|id|partition|primary|project|public|sort|space)-?key$/;
/** What `--auth` and its like are set to, where they choose a method. */
const METHOD =
  /^(anonymous|api.?key|client.credentials|disabled|external|interactive|internal|kerberos|oauth[a-z2_-]*|optional|password|required|service.account)$/i;
/** `name=value` inside a value: a query, a connection string, or a variable for a container. */
const PAIR = /(?<![\w.-])([\w.-]+)=(?=("[^"]*"|'[^']*'|[^\s;&]+))/g;
const USER_INFO = /:\/\/([^\s:/@]*)(?::([^\s/]*))?@/g;
/** The passwords of development set-ups guard nothing, and are words that results have too. */
const STOCK_PASSWORD = /^(changeme|database|password|postgres(ql)?)$/i;
/** A URL's user who has no password is a token if the name is this long. */
const TOKEN_LENGTH = 20;

export function secretsOf(server: McpServer): string[] {
  const settings =
    "url" in server
      ? [...Object.entries(server.headers ?? {}), ...new URL(server.url).searchParams]
      : Object.entries(server.env ?? {});
  const args = "url" in server ? [] : (server.args ?? []);
  const texts = [...settings.map(([, value]) => value), ...args];
  const named = [
    ...settings.filter(([name]) => SECRET_NAME.test(name)),
    ...[...settings, ...args.flatMap(settingsInArgument), ...texts.flatMap(pairsIn)].filter(isSecret),
  ];
  return [
    ...named.map(([, value]) => value.replace(/^(Bearer|Basic) /i, "")),
    ...[...texts, args.join(" ")].flatMap(afterScheme),
    ...texts.flatMap(inUrls),
    ...proxyPasswords(),
  ].filter((secret) => !STOCK_PASSWORD.test(secret));
}

function isSecret([name, value]: Setting): boolean {
  const words = name
    .replace(/([a-z\d])([A-Z])/g, "$1-$2")
    .replace(/[_.]/g, "-")
    .toLowerCase();
  if (name === "PWD" || !SECRET_END.test(words) || HARMLESS_NAME.test(words)) return false;
  const isPlace = /^(~|\.\.?|https?:)[/\\]/.test(value) || (/[/\\.]/.test(value) && existsSync(value));
  return !isPlace && !METHOD.test(value);
}

/** `--name value`, or all of an argument such as `--name=value`, `NAME=value` or `--header=Name: value`. */
function settingsInArgument(arg: string, index: number, args: readonly string[]): Setting[] {
  const next = args[index + 1] ?? "";
  if (/^-[\w.-]+$/.test(arg)) return next.startsWith("--") ? [] : [[arg, next]];
  return [/^([\w.-]+)=([^;&]+)$/, /^(?:-[\w-]+=)?([\w-]+): *(?!\/\/)(.+)$/].flatMap((form): Setting[] => {
    const [, name, value] = form.exec(arg) ?? [];
    return name && value ? [[name, value]] : [];
  });
}

function pairsIn(text: string): Setting[] {
  return [...text.matchAll(PAIR)].flatMap(([, name = "", quoted = ""]) => {
    const value = quoted.replace(/^(["'])(.*)\1$/, "$2");
    return [value, percentDecoded(value)].map((each): Setting => [name, each]);
  });
}

/** What follows `Bearer`, or follows `Basic` and is a user and a password in base64. */
function afterScheme(text: string): string[] {
  return [...text.matchAll(/\b(Bearer|Basic) +([\w.~+/|:=-]+)/gi)].flatMap(([, scheme = "", value = ""]) => {
    if (/bearer/i.test(scheme)) return /^(--|https?:)/.test(value) ? [] : [value];
    const [, user, password] = /^([ -9;-~]*):([ -~]*)$/.exec(Buffer.from(value, "base64").toString()) ?? [];
    return user === undefined ? [] : [value, ...inLogin(user, password, "")];
  });
}

function inUrls(text: string): string[] {
  return [...text.matchAll(USER_INFO)]
    .flatMap(([whole, user = "", password]) => inLogin(user, password, text.replace(whole, " ")))
    .flatMap((secret) => [secret, percentDecoded(secret)]);
}

/** A password such as the one in `postgres://postgres:postgres@db` is an ordinary word, except beside its user. */
function inLogin(user: string, password: string | undefined, rest: string): string[] {
  if (!password) return user.length >= TOKEN_LENGTH ? [user] : [];
  const isWord = [user, "password", ...rest.split(/[^\w-]+/)].includes(password);
  return [isWord ? `${user}:${password}` : password];
}
