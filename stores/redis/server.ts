import { ConfigError } from "../../core/base/errors.ts";
import { hashText } from "../../core/base/hash.ts";
import { loadPeer } from "../../core/base/peer.ts";
import { causeOf } from "../../core/base/text.ts";
import type { Cipher } from "../../encryption/cipher.ts";
import { CLIENT_OPTIONS, Connection } from "./connection.ts";

export interface RedisServer {
  /** Shared by everything but subscriptions. */
  readonly commands: Connection;
  /** Opens one more connection, which `close` also closes. */
  connect(): Connection;
  /** The name of a key or channel. `id` is hashed, since it may be long or hold a user's data. */
  key(kind: "cache" | "cached" | "rate" | "live", id: string): string;
  /** A hash of `text`. With encryption it is keyed, so that nobody can confirm a guess. */
  digest(text: string): string;
  /** A value as it is sent under that key or channel, which is sealed if encryption is on. */
  pack(name: string, json: string): string;
  /** Throws if the value does not open. */
  unpack(name: string, value: string): string;
  /** A sentence about a failure, without the password. Never pass the error on: it holds the command's arguments. */
  describe(error: unknown): string;
  close(): Promise<void>;
}

const FORMAT = "outlast:v1";
/** The prefix of a sealed value. No JSON starts with it. */
const SEALED = "~";
const WARN_EVERY_MS = 60_000;
const WRONG_SETTING = /^(WRONGPASS|NOAUTH|ERR invalid password|ERR DB index)/;

/** Waits for the first attempt to connect, so that no call is refused only because it came early. */
export async function openRedis(
  redisUrl: string,
  { namespace, cipher }: { namespace: string; cipher: Cipher },
  onWarning: (message: string) => void,
): Promise<RedisServer> {
  const { url, password, database } = parse(redisUrl);
  const { Redis } = await loadPeer(import("ioredis"), "ioredis", "OUTLAST_REDIS_URL");
  const connections: Connection[] = [];
  let closed = false;
  let quietUntil = Number.POSITIVE_INFINITY;

  function describe(error: unknown): string {
    const cause = password ? causeOf(error).replaceAll(password, "***") : causeOf(error);
    return `Redis at ${url.host} (OUTLAST_REDIS_URL) failed: ${cause.replace(/\.$/, "")}.`;
  }

  function warn(error: Error): void {
    if (performance.now() < quietUntil) return;
    quietUntil = performance.now() + WARN_EVERY_MS;
    onWarning(`${describe(error)} The cache, live text and calls with a rate limit depend on it.`);
  }

  function connect(): Connection {
    // One that is asked for after `close` never connects, since it would keep the process alive.
    const connection = new Connection(new Redis(url.href, { ...CLIENT_OPTIONS, lazyConnect: closed }), warn);
    connections.push(connection);
    if (closed) void connection.close();
    return connection;
  }

  async function close(): Promise<void> {
    closed = true;
    await Promise.all(connections.map((connection) => connection.close()));
  }

  const commands = connect();
  const failure = await commands.firstAttempt;
  if (failure && WRONG_SETTING.test(failure.message)) {
    await close();
    throw new ConfigError(`${describe(failure)} Correct the user, password or database number in the URL.`);
  }
  quietUntil = 0;
  if (failure) warn(failure);

  // Channels are shared by all of a server's databases, so the name has to keep those apart.
  const prefix = `${FORMAT}:${database}:${encodeURIComponent(namespace)}`;
  const digest = (text: string): string =>
    cipher.encrypts ? cipher.nameOf(text, prefix).slice(0, 32) : hashText(text);
  return {
    commands,
    connect,
    // A channel's id is a workflow id, which is no secret, and its name must not change with the keys.
    key: (kind, id) => `${prefix}:${kind}:${kind === "live" ? hashText(id) : digest(id)}`,
    digest,
    pack: (name, json) => (cipher.encrypts ? SEALED + cipher.seal(Buffer.from(json), name).toString("base64") : json),
    unpack: (name, value) =>
      value.startsWith(SEALED) ? cipher.open(Buffer.from(value.slice(1), "base64"), name).toString() : value,
    describe,
    close,
  };
}

function parse(redisUrl: string): { url: URL; password: string; database: number } {
  try {
    const url = new URL(redisUrl);
    // ioredis takes any parameter as an option, ahead of the ones that keep an outage from blocking calls.
    const plain = /^(\/\d*)?$/.test(url.pathname) && /^(\?family=[046])?$/.test(url.search) && !url.hash;
    if (/^rediss?:$/.test(url.protocol) && url.hostname && plain) {
      const [, password = ""] = [url.username, url.password].map(decodeURIComponent);
      return { url, password, database: Number(url.pathname.slice(1)) };
    }
  } catch {
    // Node's error quotes the URL, with its password.
  }
  throw new ConfigError(
    "OUTLAST_REDIS_URL must look like redis://[user:password@]host[:port][/database], or rediss:// for TLS. Percent-encode any special character in the password.",
  );
}
