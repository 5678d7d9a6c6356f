// The process that `outlast acp` starts. It ends when its channel does, so it cannot outlive the editor.
import { existsSync } from "node:fs";
import { Socket } from "node:net";
import { Readable, Writable } from "node:stream";
import { connect } from "../../client/index.ts";
import { loadAcp } from "../../gateway/acp/load.ts";
import { CONFIG_NAMES, loadConfig } from "../../workers/load-config.ts";
import { exitAfter } from "../process.ts";
import { temporalOptionsOf } from "../temporal-options.ts";
import { type AcpOptions, localContext } from "./local-context.ts";

await exitAfter(async () => {
  const options: AcpOptions = JSON.parse(process.argv[2] ?? "");
  const { serveAcp, ndJsonStream } = await loadAcp();
  // A config that does not load is an error, since it may hold the approval policy.
  const hasConfig = options.config !== undefined || CONFIG_NAMES.some((name) => existsSync(name));
  const config = hasConfig ? await loadConfig(options.config) : undefined;
  const client = await connect(config && temporalOptionsOf(config));
  const context = localContext(client, config, options);
  const channel = new Socket({ fd: 3, allowHalfOpen: true });
  // `toWeb` would report a socket's end only once both directions have ended.
  const input = Readable.toWeb(Readable.from(channel.iterator({ destroyOnReturn: false })));
  const stream = ndJsonStream(Writable.toWeb(channel), input as ReadableStream<Uint8Array>);
  await serveAcp(context, { agent: options.agent, stream }).closed;
  await client.close();
});
