import { setTimeout as delay } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { Redis } from "ioredis";
import { openAudit } from "outlast/client";
import { startPostgres } from "../support/postgres.ts";
import { startS3 } from "../support/s3.ts";
import { freePorts, runService } from "../support/service.ts";
import { startValkey } from "../support/valkey.ts";
import { oneAtATime, onSqlite, type Services, type Site } from "./services.ts";
import { startTemporalOn } from "./temporal-server.ts";

/** Every store on a server of its own. */
export async function startAllServices(site: Site, { sqlite }: { sqlite: boolean }): Promise<Services> {
  const starts = [sqlite ? onSqlite(site) : onPostgres(site), audit(site), valkey(site), s3(site), mcp(site)] as const;
  // None may still be starting when another's failure begins the clean-up.
  await Promise.allSettled(starts);
  const [temporal, trail, redis, blobs, tools] = await Promise.all(starts);
  return {
    address: temporal.address,
    settings: { storage: blobs.storage, redisUrl: redis.url },
    audit: trail.url,
    env: { ...blobs.env, MCP_URL: tools.url },
    outages: { ...temporal.outages, ...trail.outages, ...redis.outages, ...blobs.outages, ...tools.outages },
    survey: blobs.survey,
  };
}

async function onPostgres(site: Site) {
  const postgres = await startPostgres();
  site.defer(postgres.stop);
  const server = await startTemporalOn(postgres, site.folder);
  // The server does not start while its database is down.
  const inTurn = oneAtATime(site, server.crash);
  const outages = { Temporal: inTurn(restartOf(server)), "Temporal's Postgres": inTurn(restartOf(postgres)) };
  return { address: server.address, outages };
}

async function audit(site: Site) {
  const postgres = await startPostgres();
  const inTurn = oneAtATime(site, postgres.stop);
  const trail = await openAudit({ audit: postgres.url });
  await trail.migrate().finally(trail.close);
  return { url: postgres.url, outages: { "the audit's Postgres": inTurn(restartOf(postgres)) } };
}

async function valkey(site: Site) {
  const { url, kill, restart, freeze, thaw, stop } = await startValkey();
  const inTurn = oneAtATime(site, stop);
  const listener = new Redis(url, { retryStrategy: () => 200 });
  site.defer(() => listener.disconnect());
  listener.on("error", () => {}).on("pmessage", () => site.count("frames of live text on Valkey"));
  await listener.psubscribe("outlast:*:live:*");
  const outages = {
    Valkey: inTurn(restartOf({ crash: kill, start: restart })),
    "Valkey, frozen": inTurn(restartOf({ crash: freeze, start: thaw })),
  };
  return { url, outages };
}

async function s3(site: Site) {
  const server = await startS3();
  const inTurn = oneAtATime(site, server.stop);
  // The AWS SDK in this process's clients reads no other environment.
  Object.assign(process.env, server.env);
  async function survey(ContinuationToken?: string): Promise<void> {
    const page = await server.client.listObjectsV2({ Bucket: server.bucket, ContinuationToken });
    site.count("journals archived in S3", page.Contents?.filter(({ Key }) => Key?.includes("/journal-")).length ?? 0);
    if (page.NextContinuationToken) await survey(page.NextContinuationToken);
  }
  return { storage: server.storage, env: server.env, survey, outages: { S3: inTurn(restartOf(server)) } };
}

async function mcp(site: Site) {
  const [port] = await freePorts(1);
  const command = [process.execPath, fileURLToPath(new URL("mcp-server.mjs", import.meta.url)), String(port)];
  const ready = (output: string) => output.includes("listening");
  const run = () => runService(command, { cwd: site.folder, env: { LEDGER_URL: site.ledgerUrl }, ready });
  let service = await run();
  const crash = () => service.kill();
  const start = async () => {
    service = await run();
  };
  const outages = { "the MCP server": oneAtATime(site, crash)(restartOf({ crash, start })) };
  return { url: `http://127.0.0.1:${port}/mcp`, outages };
}

function restartOf({ crash, start }: { crash(): Promise<void>; start(): Promise<void> }) {
  return async (ms: number) => {
    await crash();
    await delay(ms);
    await start();
  };
}
