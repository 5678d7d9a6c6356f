import { hasWorker } from "../client/connection/rpc.ts";
import { openSession, type Session } from "../client/connection/session.ts";
import { encryptionOf } from "../client/encryption.ts";
import { UnavailableError } from "../core/base/errors.ts";
import type { ResolvedSettings } from "../core/base/settings.ts";
import { foreignToolsOf, toolQueuesOf } from "../core/checks/config.ts";
import { keyIdIn, keyringIn } from "../encryption/keyring.ts";
import { allPollersOf, somePollersOf, stillPolling } from "../temporal/pollers.ts";
import { loadConfig } from "../workers/load-config.ts";
import { examine, type Finding } from "./finding.ts";

/** Checks the server, the workers of each task queue, and their keys. What is not in use has no finding. */
export async function examineTemporal(settings: ResolvedSettings, configFile: string | undefined): Promise<Finding[]> {
  const { address, namespace, taskQueue } = settings;
  let session: Session | undefined;
  let isPolled = false;
  const server = await examine("Temporal", async () => {
    session = await openSession({ storage: "", redisUrl: "" });
    isPolled = await hasWorker(session);
    return `${address}, namespace "${namespace}"`;
  });
  if (!session) return [server];
  try {
    const worker = await examine("worker", async () => {
      if (isPolled) return `one has lately polled task queue "${taskQueue}"`;
      throw new UnavailableError(`none polls task queue "${taskQueue}". Start one with "outlast worker".`);
    });
    const others = await Promise.all([examineEncryption(session), examineToolQueues(session, configFile)]);
    return [server, ...(server.status === "ok" ? [worker] : []), ...others.flat()];
  } finally {
    await session.close();
  }
}

async function examineEncryption(session: Session): Promise<Finding[]> {
  const { temporal, settings, stores, keyCheck } = session;
  const pollers = await allPollersOf(temporal.workflowService, settings).catch(() => []);
  const workers = (await stillPolling(pollers, session.serverNow)).map(keyringIn);
  const inClear = workers.filter(({ encrypts }) => !encrypts).length;
  const { mode } = await encryptionOf(session)
    .status()
    .catch(() => ({ mode: "off" }));
  if (mode === "off" && !stores.keyring.encrypts && inClear === workers.length) return [];
  const finding = await examine("encryption", async () => {
    await keyCheck.beforeWrite();
    const count = `${inClear} of ${workers.length} workers do not encrypt`;
    if (mode === "optional") {
      const fix = "End the change with `outlast encryption on` or `outlast encryption off`.";
      throw new UnavailableError(`It is optional, so some data may be written in clear text, and ${count}. ${fix}`);
    }
    if (!stores.keyring.encrypts) throw new UnavailableError(`It is off, and only ${count}. Unset OUTLAST_ENCRYPT.`);
    if (inClear > 0) throw new UnavailableError(`${count}, so they take no work. Set OUTLAST_ENCRYPT=true for them.`);
    return `on, with the key "${keyIdIn(stores.keyring)}"`;
  });
  return [finding];
}

async function examineToolQueues(session: Session, configFile: string | undefined): Promise<Finding[]> {
  const { temporal, settings, serverNow } = session;
  // A config that does not load is reported by its own check.
  const [queues, foreign] = await loadConfig(configFile)
    .then((config) => [toolQueuesOf(config), foreignToolsOf(config)] as const)
    .catch(() => [[], []]);
  const probe = async (taskQueue: string, tasks: "activity" | "workflow", fix: string): Promise<string> => {
    const pollers = await somePollersOf(temporal.workflowService, { ...settings, taskQueue }, tasks);
    if ((await stillPolling(pollers, serverNow)).length > 0) return "a worker has lately polled it";
    throw new UnavailableError(`No worker polls it. ${fix}`);
  };
  const distinct = new Map(
    foreign.map((each) => [`${each.type} ${each.name} on task queue "${each.taskQueue}"`, each]),
  );
  return Promise.all([
    ...queues.map((queue) =>
      examine(`task queue "${queue}"`, () =>
        probe(queue, "activity", `Start one with "outlast worker --tool-queue ${queue}".`),
      ),
    ),
    ...[...distinct].map(([subject, { taskQueue, type }]) =>
      examine(subject, () => probe(taskQueue, type, "Start your own worker.")),
    ),
  ]);
}
