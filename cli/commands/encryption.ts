import { withClient } from "../client.ts";
import { print, printJson } from "../output/terminal.ts";
import type { EncryptionVerb } from "../syntax/upkeep.ts";

const MEANINGS = {
  on: "Every client and worker must set OUTLAST_ENCRYPT=true.",
  optional: "A client or a worker without OUTLAST_ENCRYPT writes in clear text.",
  off: "What is written now is in clear text.",
};

export async function encryption(verb: EncryptionVerb, options: { json?: boolean }): Promise<void> {
  const status = await withClient(({ encryption }) =>
    verb === "status" || verb === "reset" ? encryption[verb]() : encryption.set(verb),
  );
  if (options.json) return printJson(status);
  print(`Encryption is ${status.mode}. ${MEANINGS[status.mode]}`);
  if (status.key) print(`Workers encrypt with the key ${status.key}, and have: ${status.keys.join(", ")}`);
}
