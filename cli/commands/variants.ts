import { type CompareOptions, compareVariants } from "../../evals/canary/compare.ts";
import { variantsTable } from "../../evals/canary/table.ts";
import { withClient } from "../client.ts";
import { print, printJson, progressBar } from "../output/terminal.ts";
import { expectWorker } from "../output/waiting.ts";

export async function variants(
  agent: string,
  { json, ...options }: CompareOptions & { json?: boolean },
): Promise<void> {
  const bar = progressBar();
  const report = await withClient(async (client) => {
    await expectWorker(client);
    const onProgress: CompareOptions["onProgress"] = ({ done, total }) => bar.show(done, total, "conversations");
    return compareVariants(client, agent, { ...options, onProgress }).finally(bar.clear);
  });
  if (json) printJson(report);
  else print(variantsTable(report));
  if (report.variants.some(({ verdict }) => verdict === "worse")) process.exitCode = 1;
}
