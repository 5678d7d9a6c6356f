import type { Listening } from "../../core/base/listen.ts";
import { resolveSettings } from "../../core/base/settings.ts";
import { startCodecServer } from "../codec/server.ts";
import { withDevStores } from "./folder.ts";

/** Lets the dev server's UI show what is encrypted, or is in storage. */
export function startDevCodec(uiPort: number): Promise<Listening> {
  const settings = resolveSettings({ namespace: "default" }, withDevStores({ ...process.env }));
  const origin = ["127.0.0.1", "localhost"].map((host) => new URL(`http://${host}:${uiPort}`).origin);
  return startCodecServer(settings, { host: "127.0.0.1", port: 0, origin });
}
