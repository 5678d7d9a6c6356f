import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { REPO, start } from "./support/cli.ts";
import { programOrSkip } from "./support/programs.ts";

const compose = await programOrSkip("docker-compose");

test.skipIf(!compose)("docker-compose.yml is valid, wired together and published on loopback only", async () => {
  const { code, stdout, stderr } = await start(compose!, ["config", "--format", "json"], REPO).finished;
  expect({ code, stderr }).toEqual({ code: 0, stderr: "" });
  const { services } = JSON.parse(stdout);
  expect(Object.keys(services).sort()).toEqual(["postgres", "temporal", "ui", "worker"]);
  expect(services.temporal.environment.POSTGRES_PWD).toBe(services.postgres.environment.POSTGRES_PASSWORD);
  expect(services.worker.environment.TEMPORAL_ADDRESS).toBe(`temporal:${services.temporal.ports[0].target}`);
  const hosts = Object.values<any>(services).flatMap(({ ports = [] }) => ports.map((port: any) => port.host_ip));
  expect(hosts).toEqual(["127.0.0.1", "127.0.0.1"]);
});

test("the image runs, as a user other than root, files that exist", () => {
  const dockerfile = readFileSync(join(REPO, "Dockerfile"), "utf8");
  expect(dockerfile.match(/^USER .*/gm)).toEqual(["USER node"]);
  const files = dockerfile.match(/(?<=")(dist|examples)\/[^"]+/g) ?? [];
  expect(files.map((file) => existsSync(join(REPO, file)))).toEqual([true, true]);
});

test.skipIf(!compose)(
  "the optional services publish no port, and the worker waits for each and gets its setting",
  async () => {
    const profiles = ["redis", "s3", "audit"].flatMap((name) => ["--profile", name]);
    const env = { OUTLAST_REDIS_URL: "redis://valkey:6379", OUTLAST_STORAGE: "s3://outlast", OUTLAST_ENCRYPT: "true" };
    const { stdout } = await start(compose!, [...profiles, "config", "--format", "json"], REPO, env).finished;
    const { services } = JSON.parse(stdout);
    const optional = Object.keys(services).filter((name) => services[name].profiles);
    const awaitedBy = (name: string): string[] =>
      Object.keys(services[name].depends_on ?? {}).flatMap((each) => [each, ...awaitedBy(each)]);
    expect(optional).toHaveLength(6);
    expect(awaitedBy("worker")).toEqual(expect.arrayContaining(optional));
    expect(optional.filter((name) => services[name].ports)).toEqual([]);
    expect(services.worker.environment).toMatchObject(env);
  },
);

test.skipIf(!compose)("Prometheus and Grafana mount files that exist, and scrape the worker's port", async () => {
  const { stdout } = await start(compose!, ["--profile", "observability", "config", "--format", "json"], REPO).finished;
  const { prometheus, grafana, worker } = JSON.parse(stdout).services;
  const mounts = [...prometheus.volumes, ...grafana.volumes].filter(({ type }) => type === "bind");
  expect(mounts.map(({ source }) => existsSync(source))).toEqual([true, true, true, true]);
  expect([...prometheus.ports, ...grafana.ports].map((port) => port.host_ip)).toEqual(["127.0.0.1", "127.0.0.1"]);
  const [, port] = worker.environment.OUTLAST_METRICS_ADDRESS.split(":");
  expect(readFileSync(mounts[0].source, "utf8")).toContain(`port: ${port}\n`);
});
