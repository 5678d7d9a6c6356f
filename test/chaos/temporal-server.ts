import { execFile } from "node:child_process";
import { randomInt } from "node:crypto";
import { once } from "node:events";
import { writeFile } from "node:fs/promises";
import { createServer } from "node:net";
import { join } from "node:path";
import { promisify } from "node:util";
import { Connection } from "@temporalio/client";
import { stringify } from "yaml";
import { DYNAMIC_CONFIG } from "../../testing/dev-server.ts";
import type { Postgres } from "../support/postgres.ts";
import { runService } from "../support/service.ts";
import { findTemporalPrograms } from "./temporal-programs.ts";

const HOST = "127.0.0.1";
const SERVICES = ["frontend", "history", "matching", "worker"];
const DATABASES = ["temporal", "visibility"];
/** A task queue's usual four partitions are for a cluster. */
const ONE_NODE = { "matching.numTaskqueueReadPartitions": 1, "matching.numTaskqueueWritePartitions": 1 };

/** Temporal's server in one process on loopback, with its config and log in `folder`. Workers add the search attributes. */
export async function startTemporalOn(postgres: Postgres, folder: string) {
  const { server, sql } = await findTemporalPrograms();
  const url = new URL(postgres.url);
  for (const database of DATABASES) {
    await postgres.query(`create database ${database}`);
    const login = { SQL_HOST: HOST, SQL_PORT: url.port, SQL_USER: url.username, SQL_PASSWORD: url.password };
    const env = { ...login, SQL_PLUGIN: "postgres12", SQL_DATABASE: database };
    await promisify(execFile)(sql, ["setup-schema", "--version", "0.0"], { env });
    await promisify(execFile)(sql, ["update-schema", "--schema-name", `postgresql/v12/${database}`], { env });
  }

  const ports = await lowPorts(2 * SERVICES.length);
  const address = `${HOST}:${ports[0]}`;
  const dynamic = Object.entries({ ...DYNAMIC_CONFIG, ...ONE_NODE }).map(([key, value]) => [key, [{ value }]]);
  await writeFile(join(folder, "temporal-dynamic.yaml"), stringify(Object.fromEntries(dynamic)));
  await writeFile(join(folder, "temporal.yaml"), stringify(configOf(url, ports)));

  const connect = () => Connection.connect({ address, connectTimeout: "2s" });
  const ready = () =>
    connect().then(
      (connection) => connection.close().then(() => true),
      () => false,
    );
  const command = [server, "--config-file", "temporal.yaml", "--allow-no-auth", "start"];
  const run = () => runService(command, { cwd: folder, env: { GOGC: "300" }, ready });
  let service = await run();
  const connection = await connect();
  await connection.workflowService
    .registerNamespace({ namespace: "default", workflowExecutionRetentionPeriod: { seconds: 86_400 as never } })
    .finally(() => connection.close());
  return {
    address,
    crash: () => service.kill(),
    async start() {
      service = await run();
    },
  };
}

/** Temporal's schema holds no port above 32,767, which is where the operating system picks free ones. */
async function lowPorts(count: number): Promise<number[]> {
  const ports: number[] = [];
  for (let port = randomInt(20_000, 30_000); ports.length < count; port++) {
    const probe = createServer().listen(port, HOST);
    if (!(await once(probe, "listening").catch(() => false))) continue;
    await once(probe.close(), "close");
    ports.push(port);
  }
  return ports;
}

function configOf({ host, username: user, password }: URL, ports: number[]): object {
  const storeOf = (databaseName: string, maxConns: number) => {
    const login = { connectAddr: host, connectProtocol: "tcp", user, password };
    return { sql: { pluginName: "postgres12", databaseName, ...login, maxConns, maxIdleConns: maxConns } };
  };
  const rpcOf = (index: number) => ({
    rpc: { grpcPort: ports[2 * index], membershipPort: ports[2 * index + 1], bindOnIP: HOST },
  });
  const cluster = { enabled: true, initialFailoverVersion: 1, rpcName: "frontend", rpcAddress: `${HOST}:${ports[0]}` };
  return {
    log: { level: "error", outputFile: "temporal.log" },
    persistence: {
      defaultStore: "temporal",
      visibilityStore: "visibility",
      numHistoryShards: 4,
      datastores: { temporal: storeOf("temporal", 8), visibility: storeOf("visibility", 2) },
    },
    global: { membership: { maxJoinDuration: "30s", broadcastAddress: HOST } },
    services: Object.fromEntries(SERVICES.map((name, index) => [name, rpcOf(index)])),
    clusterMetadata: {
      failoverVersionIncrement: 10,
      masterClusterName: "active",
      currentClusterName: "active",
      clusterInformation: { active: cluster },
    },
    dynamicConfigClient: { filepath: "temporal-dynamic.yaml", pollInterval: "60s" },
  };
}
