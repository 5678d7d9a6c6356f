import { openSession, type Session } from "../client/session.ts";
import { UnavailableError } from "../core/errors.ts";
import { toolQueuesOf } from "../core/tool-queues.ts";
import { keyIdIn, keyringIn } from "../stores/encryption/keyring.ts";
import { allPollersOf, somePollersOf } from "../stores/pollers.ts";
import { examine, type Finding } from "../workers/doctor.ts";
import { loadConfig } from "../workers/load-config.ts";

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

async function examineEncryption({ temporal, settings, stores, keyCheck }: Session): Promise<Finding[]> {
  const workers = (await allPollersOf(temporal.workflowService, settings).catch(() => [])).map(keyringIn);
  const inClear = workers.filter(({ encrypts }) => !encrypts).length;
  const { encrypts } = stores.keyring;
  if (!encrypts && inClear === workers.length) return [];
  const finding = await examine("encryption", async () => {
    await keyCheck.refuseConflict();
    const fix = "so some data is written in clear text. Set OUTLAST_ENCRYPT=true for every process.";
    if (!encrypts) throw new UnavailableError(`Workers encrypt and this client does not, ${fix}`);
    if (inClear > 0) throw new UnavailableError(`${inClear} of ${workers.length} workers do not encrypt, ${fix}`);
    return `on, with the key "${keyIdIn(stores.keyring)}"`;
  });
  return [finding];
}

async function probeQueue({ temporal, settings: { namespace } }: Session, taskQueue: string): Promise<string> {
  const workers = await somePollersOf(temporal.workflowService, { namespace, taskQueue }, "activity");
  if (workers.length > 0) return "a worker has lately polled it";
  throw new UnavailableError(`No worker polls it. Start one with "outlast worker --tool-queue ${taskQueue}".`);
}
