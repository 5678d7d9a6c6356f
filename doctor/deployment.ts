import { openSession, type Session } from "../client/connection/session.ts";
import { encryptionOf } from "../client/encryption.ts";
import { UnavailableError } from "../core/base/errors.ts";
import { toolQueuesOf } from "../core/checks/config.ts";
import { keyIdIn, keyringIn } from "../encryption/keyring.ts";
import { allPollersOf, somePollersOf, stillPolling } from "../temporal/pollers.ts";
import { loadConfig } from "../workers/load-config.ts";
import { examine, type Finding } from "./checks.ts";

/** Checks the keys against the workers', and that each tool's queue has a worker. What is not in use has no finding. */
export async function examineDeployment(configFile: string | undefined): Promise<Finding[]> {
  // The other checks report a server that is away, and a config that does not load.
  const session = await openSession({ storage: "", redisUrl: "" }).catch(() => undefined);
  if (!session) return [];
  try {
    const queues = await loadConfig(configFile)
      .then(toolQueuesOf)
      .catch(() => []);
    const served = queues.map((queue) => examine(`task queue "${queue}"`, () => probeQueue(session, queue)));
    return [...(await examineEncryption(session)), ...(await Promise.all(served))];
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

async function probeQueue(
  { temporal, settings: { namespace }, serverNow }: Session,
  taskQueue: string,
): Promise<string> {
  const pollers = await somePollersOf(temporal.workflowService, { namespace, taskQueue }, "activity");
  if ((await stillPolling(pollers, serverNow)).length > 0) return "a worker has lately polled it";
  throw new UnavailableError(`No worker polls it. Start one with "outlast worker --tool-queue ${taskQueue}".`);
}
