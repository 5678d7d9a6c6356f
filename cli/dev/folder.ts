import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { resolve } from "node:path";
import { ConfigError } from "../../core/base/errors.ts";
import { newKey } from "../../encryption/keys.ts";

export const DATA_FILE = resolve(".outlast/temporal.db");
const STORAGE = resolve(".outlast/storage");
const KEYS = resolve(".outlast/keys");
const RECORD = resolve(".outlast/dev.json");

/** What a running `outlast dev` tells the other commands in its folder. */
interface DevRecord {
  version: 1;
  pid: number;
  address: string;
}

/** Takes this folder for one dev server, since two would share a database. Returns how to give it back. */
export function claimFolder(address: string): () => void {
  const other = runningDev();
  if (other) {
    throw new ConfigError(
      `"outlast dev" is already running in this folder, as process ${other.pid}. Stop it or, if it is gone, delete ${RECORD}.`,
    );
  }
  mkdirSync(STORAGE, { recursive: true });
  writeFileSync(resolve(".outlast/.gitignore"), "*\n");
  // It stays with the database, whose conversations hold tokens that are sealed with it.
  if (!existsSync(KEYS)) writeFileSync(KEYS, `${newKey("dev")}\n`, { mode: 0o600 });
  writeFileSync(RECORD, JSON.stringify({ version: 1, pid: process.pid, address } satisfies DevRecord));
  return () => rmSync(RECORD, { force: true });
}

/**
 * Points this process at the dev server of its folder, and at that server's storage and key. Another server gets neither.
 */
export function followDevServer(): void {
  const dev = runningDev();
  if (!dev) return;
  process.env.TEMPORAL_ADDRESS ||= dev.address;
  if (!isAddress(process.env.TEMPORAL_ADDRESS, dev.address)) return;
  withDevStores(process.env);
}

/** Fills in this folder's storage and key, where `env` names no others. */
export function withDevStores(env: NodeJS.ProcessEnv): NodeJS.ProcessEnv {
  env.OUTLAST_STORAGE ||= STORAGE;
  if (existsSync(KEYS)) env.OUTLAST_KEYS ||= readFileSync(KEYS, "utf8").trim();
  return env;
}

export function isAddress(setting: string, address: string): boolean {
  return setting.replace("localhost", "127.0.0.1") === address;
}

function runningDev(): DevRecord | undefined {
  try {
    const record: DevRecord = JSON.parse(readFileSync(RECORD, "utf8"));
    process.kill(record.pid, 0);
    return record.version === 1 && record.pid !== process.pid ? record : undefined;
  } catch {
    return undefined;
  }
}
