import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { Redis } from "ioredis";
import { openAudit } from "outlast/client";
import { startPostgres } from "../support/postgres.ts";
import { startS3 } from "../support/s3.ts";
import { freePorts, runService, type Service } from "../support/service.ts";
import { startValkey } from "../support/valkey.ts";
import { networkTo } from "./network.ts";
import { oneAtATime, onSqlite, type Services, type Site } from "./services.ts";
import { startTemporalOn } from "./temporal-server.ts";

/** Every store on a server of its own. */
export async function startAllServices(site: Site, { sqlite }: { sqlite: boolean }): Promise<Services> {
  const starts = [sqlite ? onSqlite(site) : onPostgres(site), audit(site), valkey(site), s3(site), mcp(site)] as const;
  // None may still be starting when another's failure begins the clean-up.
  await Promise.allSettled(starts);
  const [temporal, trail, redis, blobs, tools] = await Promise.all(starts);
  const [gatewayPort] = await freePorts(1);
  const through = async (url: string) => {
    const network = await networkTo(url);
    site.defer(network.close);
    return network;
  };
  const networks = {
    "clients to Temporal": await through(temporal.address),
    "users to the gateway": await through(`http://127.0.0.1:${gatewayPort}`),
    "workers to the model": await through(site.modelUrl),
    "workers to the MCP server": await through(tools.url),
    "workers to the audit's Postgres": await through(trail.url),
    "everyone to S3": await through(blobs.env.AWS_ENDPOINT_URL_S3!),
    "everyone to Valkey": await through(redis.url),
  };
  const toS3 = { ...blobs.env, AWS_ENDPOINT_URL_S3: networks["everyone to S3"].url };
  // The AWS SDK in this process's clients reads no other environment.
  Object.assign(process.env, toS3);
  const outages: Services["outages"] = Object.assign(
    {},
    ...[temporal, trail, redis, blobs, tools].map((each) => each.outages),
  );
  return {
    address: temporal.address,
    settings: { storage: blobs.storage, redisUrl: networks["everyone to Valkey"].url },
    audit: networks["workers to the audit's Postgres"].url,
    env: {
      ...toS3,
      AWS_ENDPOINT_URL_BEDROCK_RUNTIME: networks["workers to the model"].url,
      MCP_URL: networks["workers to the MCP server"].url,
    },
    outages,
    networks,
    async startGateway(root, env) {
      const command = [join(root, "dist/cli/main.js"), "serve", "--config", join(root, "test/chaos/everything.mjs")];
      const own = { ...env, TEMPORAL_ADDRESS: networks["clients to Temporal"].url };
      outages["the gateway"] = await nodeServer(site, [...command, "--port", String(gatewayPort)], own);
    },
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
  async function survey(ContinuationToken?: string): Promise<void> {
    const page = await server.client.listObjectsV2({ Bucket: server.bucket, ContinuationToken });
    site.count("journals archived in S3", page.Contents?.filter(({ Key }) => Key?.includes("/journal-")).length ?? 0);
    if (page.NextContinuationToken) await survey(page.NextContinuationToken);
  }
  return { storage: server.storage, env: server.env, survey, outages: { S3: inTurn(restartOf(server)) } };
}

async function mcp(site: Site) {
  const [port] = await freePorts(1);
  const command = [fileURLToPath(new URL("mcp-server.mjs", import.meta.url)), String(port)];
  const outage = await nodeServer(site, command, { LEDGER_URL: site.ledgerUrl });
  return { url: `http://127.0.0.1:${port}/mcp`, outages: { "the MCP server": outage } };
}

/** Runs a Node.js program that prints "is ready", and returns its outage. */
async function nodeServer(site: Site, command: string[], env: NodeJS.ProcessEnv) {
  const options = {
    cwd: site.folder,
    env: env as Record<string, string>,
    ready: (said: string) => said.includes("is ready"),
  };
  // One that starts while a server is down is started again, as a supervisor would.
  const run = (): Promise<Service> =>
    runService([process.execPath, ...command], options).catch((error) =>
      /UnavailableError/.test(error.message) ? run() : Promise.reject(error),
    );
  let service = await run();
  const crash = () => service.kill();
  const start = async () => {
    service = await run();
  };
  return oneAtATime(site, crash)(restartOf({ crash, start }));
}

function restartOf({ crash, start }: { crash(): Promise<void>; start(): Promise<void> }) {
  return async (ms: number) => {
    await crash();
    await delay(ms);
    await start();
  };
}
