import type { NativeConnection } from "@temporalio/worker";
import { KeyError } from "../core/key-error.ts";
import type { ResolvedSettings } from "../core/settings.ts";
import { canRead, type Keyring, keyringIn, lackOf } from "../stores/encryption/keyring.ts";
import { allPollersOf } from "../stores/pollers.ts";

/** Refuses to start beside workers whose work this one could not open, and warns if they could not open its own. */
export async function checkKeys(
  connection: NativeConnection,
  settings: ResolvedSettings,
  { own, warn }: { own: Keyring; warn: (message: string) => void },
): Promise<void> {
  const others = (await allPollersOf(connection.workflowService, settings).catch(() => [])).map(keyringIn);
  const workers = `workers that polled the task queue "${settings.taskQueue}" in the last 75 s`;
  const writers = others.filter(({ encrypts }) => encrypts);
  const [writer] = writers;
  if (writer && !writers.some((each) => canRead(own, each))) {
    const cause = `The ${workers} encrypt, and this worker's OUTLAST_KEYS ${lackOf(own, writer)}.`;
    throw new KeyError(`${cause} Give it their keys too.`);
  }
  const behind = others.find((each) => !canRead(each, own));
  if (behind) {
    const effect = "While they run, they hand back what this one has written. Add a key everywhere before using it.";
    warn(`This worker encrypts, and OUTLAST_KEYS of ${workers} ${lackOf(behind, own)}. ${effect}`);
  }
}
