import { connect } from "../../client/index.ts";
import { resolveSettings } from "../../core/base/settings.ts";
import { examine, examineConfig, examineStores, type Finding } from "../../doctor/checks.ts";
import { examineDeployment } from "../../doctor/deployment.ts";
import { print, printJson } from "../output/terminal.ts";

const LOOKS = { ok: ["✓", "green"], failed: ["✗", "red"], info: ["·", undefined] } as const;

export async function doctor(options: { config?: string; json?: boolean }): Promise<void> {
  const findings: Finding[] = [];
  // All start at once, and each prints as soon as those before it have.
  for (const group of [
    examineTemporal(),
    examineDeployment(options.config),
    examineStores(resolveSettings({}, process.env)),
    examineConfig(options.config),
  ]) {
    for (const finding of await group) {
      findings.push(finding);
      const [mark, style] = LOOKS[finding.status];
      if (!options.json) print(`${mark} ${finding.subject}: ${finding.detail}`, style);
    }
  }
  if (options.json) printJson(findings);
  if (findings.some(({ status }) => status === "failed")) process.exitCode = 1;
}

async function examineTemporal(): Promise<Finding[]> {
  const { address, namespace, taskQueue } = resolveSettings({}, process.env);
  let hasWorker = false;
  const server = await examine("Temporal", async () => {
    const client = await connect({ storage: "", redisUrl: "" });
    hasWorker = await client.hasWorker().finally(() => client.close());
    return `${address}, namespace "${namespace}"`;
  });
  if (server.status === "failed") return [server];
  const worker: Finding = hasWorker
    ? { subject: "worker", status: "ok", detail: `one has lately polled task queue "${taskQueue}"` }
    : {
        subject: "worker",
        status: "failed",
        detail: `none polls task queue "${taskQueue}". Start one with "outlast worker".`,
      };
  return [server, worker];
}
