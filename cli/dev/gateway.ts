import type { Config } from "../../core/define/config.ts";
import type { RunningGateway } from "../gateway.ts";

/** A worker's own gateway, on a free port behind the front door. */
export async function startDevGateway(config: Config, uiUrl: string | undefined): Promise<RunningGateway> {
  const { startGateway } = await import("../gateway.ts");
  const place = { host: "127.0.0.1", port: 0, flag: "--gateway-port" };
  return startGateway(config, place, uiUrl && `${uiUrl}/namespaces/default`);
}
