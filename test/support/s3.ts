import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { S3 } from "@aws-sdk/client-s3";
import { findProgram } from "../../testing/programs.ts";
import { freePorts, runService } from "./service.ts";

const BUCKET = "outlast-test";
/** The keys that vitest.config.ts gives every test. */
const KEY = "test";
const PARTS = ["s3", "master", "volume", "filer"];

export interface S3Server {
  /** For OUTLAST_STORAGE. */
  storage: string;
  /** What a process needs in its environment to reach the server. */
  env: Record<string, string>;
  bucket: string;
  client: S3;
  /** As `kill -9`. The data stays. */
  crash(): Promise<void>;
  /** After `crash`: the same data on the same ports. */
  start(): Promise<void>;
  stop(): Promise<void>;
}

/** A real S3 server (SeaweedFS) on loopback that checks signatures. Guard the tests with `programOrSkip("weed")`. */
export async function startS3(): Promise<S3Server> {
  const weed = await findProgram("weed");
  const folder = await mkdtemp(join(tmpdir(), "outlast-s3-"));
  const identity = { name: "test", credentials: [{ accessKey: KEY, secretKey: KEY }], actions: ["Admin"] };
  await writeFile(join(folder, "s3.json"), JSON.stringify({ identities: [identity] }));

  const ports = await freePorts(8);
  const endpoint = `http://127.0.0.1:${ports[0]}`;
  const command = [
    ...[weed, "-logtostderr", "server", `-dir=${folder}`, "-ip=127.0.0.1", "-ip.bind=127.0.0.1"],
    ...["-master.telemetry=false", "-master.peers=none", "-master.volumeSizeLimitMB=64", "-volume.max=64"],
    ...["-volume.minFreeSpace=0", "-filer", "-filer.localSocket=filer.sock"],
    ...["-s3", "-s3.config=s3.json", "-s3.port.iceberg=0", "-s3.localSocket=s3.sock"],
    ...PARTS.flatMap((part, i) => [`-${part}.port=${ports[2 * i]}`, `-${part}.port.grpc=${ports[2 * i + 1]}`]),
  ];
  const client = new S3({
    endpoint,
    region: "us-east-1",
    forcePathStyle: true,
    credentials: { accessKeyId: KEY, secretAccessKey: KEY },
    maxAttempts: 1,
  });
  // A new server takes one write, then holds the next for about 13 s while it warms up. That wait belongs here.
  async function ready(): Promise<boolean> {
    const probe = { Bucket: BUCKET, Key: "ready" };
    try {
      await client.headBucket({ Bucket: BUCKET }).catch(() => client.createBucket({ Bucket: BUCKET }));
      for (const Body of ["first", "second"]) await client.putObject({ ...probe, Body });
      await client.deleteObject(probe);
      return true;
    } catch {
      return false;
    }
  }
  const run = () => runService(command, { cwd: folder, env: { HOME: folder }, ready });
  let service = await run();

  return {
    storage: `s3://${BUCKET}/blobs`,
    env: {
      AWS_ENDPOINT_URL_S3: endpoint,
      AWS_ACCESS_KEY_ID: KEY,
      AWS_SECRET_ACCESS_KEY: KEY,
      AWS_REGION: "us-east-1",
      AWS_EC2_METADATA_DISABLED: "true",
    },
    bucket: BUCKET,
    client,
    crash: () => service.kill(),
    async start() {
      service = await run();
    },
    async stop() {
      client.destroy();
      await service.kill();
      // No flag moves these sockets out of /tmp.
      const sockets = PARTS.map((part, i) => `/tmp/seaweedfs-${part}-grpc-${ports[2 * i + 1]}.sock`);
      for (const path of [folder, ...sockets]) await rm(path, { recursive: true, force: true });
    },
  };
}
