import { spawn } from "node:child_process";
import { once } from "node:events";
import type { Socket } from "node:net";
import { fileURLToPath } from "node:url";
import type { AcpOptions } from "../acp/local-context.ts";

const AGENT_PROCESS = fileURLToPath(new URL("../acp/agent-process.js", import.meta.url));

/**
 * An editor reads every line of stdout as a message, and a config's logger may write straight to that descriptor.
 * So the config loads in a child, whose stdout is our stderr, and whose descriptor 3 carries the protocol.
 */
export async function acp(agent: string, options: Omit<AcpOptions, "agent">): Promise<void> {
  const args = [...process.execArgv, AGENT_PROCESS, JSON.stringify({ ...options, agent })];
  const child = spawn(process.execPath, args, { stdio: ["ignore", 2, 2, "pipe"] });
  const channel = (child.stdio[3] as Socket).on("error", () => {});
  process.stdin.pipe(channel).pipe(process.stdout, { end: false });
  const [code] = await once(child, "close");
  process.exitCode = code ?? 1;
}
