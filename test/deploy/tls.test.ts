import { defineTool } from "outlast";
import { expect } from "vitest";
import { z } from "zod";
import { resolveSettings } from "../../core/base/settings.ts";
import { securityOf } from "../../temporal/security.ts";
import { obedient, plan } from "../calls/support.ts";
import { project } from "../support/cli.ts";
import { test } from "../support/harness.ts";
import { ENCRYPTED } from "./support.ts";
import { makeCertificates, SERVER_NAME, startTlsFront } from "./tls-front.ts";

const apiKey = "a-secret-api-key";
const certificates = await makeCertificates();
const { ca, client } = certificates;
const tls = { ca, ...client, serverName: SERVER_NAME };

test("a client, a worker and the CLI reach Temporal with a certificate and an API key, and are told why not", async ({
  world,
  defer,
}) => {
  const { settings, addWorker, addClient } = await world({ model: obedient });
  const front = await startTlsFront(settings.address, { ...certificates, apiKey, defer });
  const secure = { address: front.address, apiKey, tls, ...ENCRYPTED };
  const pay = defineTool({ description: "Pay.", input: z.object({}), effect: "once", run: () => "Paid." });
  const worker = await addWorker({ agent: { tools: { pay } } }, { ...secure, healthAddress: 0 });
  const answer = await (await addClient(secure)).run("agent", plan({ tool: "pay", input: {} }));
  expect(answer.calls).toMatchObject([{ status: "ok" }]);
  const methods = ["PollWorkflowTaskQueue", "ExecuteMultiOperation", "RecordActivityTaskHeartbeat"];
  expect(front.passed).toEqual(expect.arrayContaining(methods.map((method) => ({ method, client: "client.test" }))));

  const config = `
    const far = { description: "Far.", input: { type: "object" }, effect: "read", taskQueue: "nobody-polls", run() {} };
    export default { agents: { a: { model: { provider: "own", id: "m", options: {}, generate() {} }, tools: { far } } } };`;
  const cli = project(
    { "ca.pem": ca, "client.pem": client.cert, "outlast.config.mjs": config },
    {
      TEMPORAL_ADDRESS: front.address,
      TEMPORAL_API_KEY: apiKey,
      TEMPORAL_TLS_SERVER_CA_CERT_PATH: "ca.pem",
      TEMPORAL_TLS_CLIENT_CERT_PATH: "client.pem",
      TEMPORAL_TLS_CLIENT_KEY_DATA: client.key,
      TEMPORAL_TLS_SERVER_NAME: SERVER_NAME,
      OUTLAST_TASK_QUEUE: settings.taskQueue,
      OUTLAST_KEYS: ENCRYPTED.keys,
      OUTLAST_ENCRYPT: "true",
    },
  );
  expect((await cli.run(["doctor"])).stdout.split("\n").slice(0, 4)).toEqual([
    expect.stringMatching(`^✓ Temporal: ${front.address}`),
    expect.stringMatching("^✓ worker: "),
    '✓ encryption: on, with the key "k1"',
    '✗ task queue "nobody-polls": No worker polls it. Start one with "outlast worker --tool-queue nobody-polls".',
  ]);

  const mistakes = [
    [{ apiKey: "another-secret" }, /refused access\. Check TEMPORAL_API_KEY/],
    [{ apiKey: "" }, /refused access\. Set TEMPORAL_API_KEY/],
    [{ tls: { ...tls, ca: certificates.stranger } }, /TLS with Temporal .* failed.*SERVER_CA_CERT_PATH/],
    [{ tls: { ...tls, serverName: "other.test" } }, /TLS with Temporal .* failed.*SERVER_NAME/],
    [{ address: settings.address }, /TLS/],
    [{ tls: { ca, serverName: SERVER_NAME } }, /client certificate|CLIENT_CERT_PATH/],
  ] as const;
  await Promise.all(
    mistakes.flatMap(([own, message]) =>
      [addClient({ ...secure, ...own }), addWorker({}, { ...secure, ...own })].map(async (opening) => {
        const error = await opening.catch((thrown) => thrown);
        expect.soft(error.message, String(error.cause)).toMatch(message);
        expect(error.message).not.toMatch(/secret|PRIVATE/);
      }),
    ),
  );

  const probe = async (path: string) => (await fetch(worker.healthUrl + path)).json();
  expect(await probe("/readyz")).toEqual({ status: "ready" });
  front.setDown(true);
  expect(await Promise.all([probe("/readyz"), probe("/healthz")])).toEqual([
    { status: "temporal_unreachable" },
    { status: "alive" },
  ]);
  front.setDown(false);
  await expect.poll(() => probe("/readyz")).toEqual({ status: "ready" });
});

test("Temporal's variables turn TLS on, and a mistake in one is named without its value", () => {
  const tlsOf = (env: Record<string, string>) => securityOf(resolveSettings({}, env), env).tls;
  expect([{}, { TEMPORAL_API_KEY: "k", TEMPORAL_TLS: "false" }].map((env) => tlsOf(env as never))).toEqual([
    false,
    false,
  ]);
  expect([{ TEMPORAL_TLS: "1" }, { TEMPORAL_API_KEY: "k" }].map((env) => tlsOf(env as never))).toEqual([{}, {}]);
  expect(tlsOf({ TEMPORAL_TLS_CA_DATA: ca })).toEqual({ serverRootCACertificate: Buffer.from(ca) });
  for (const [env, message] of [
    [{ TEMPORAL_TLS: "yes please" }, "TEMPORAL_TLS must be true or false."],
    [{ OUTLAST_ENCRYPT: "ture" }, "OUTLAST_ENCRYPT must be true or false."],
    [{ TEMPORAL_API_KEY: "secret\n" }, "TEMPORAL_API_KEY has a space, a line break"],
    [{ TEMPORAL_TLS_CLIENT_CERT_DATA: client.cert }, "A client certificate needs its key."],
    [{ TEMPORAL_TLS_CLIENT_KEY_PATH: client.key }, "PEM text itself goes in TEMPORAL_TLS_CLIENT_KEY_DATA."],
    [{ TEMPORAL_TLS_CLIENT_CERT_DATA: ca, TEMPORAL_TLS_CLIENT_KEY_DATA: client.key }, "certificate and its key"],
    [{ TEMPORAL_TLS_SERVER_CA_CERT_DATA: "secret" }, "must be a PEM certificate"],
    [{ TEMPORAL_TLS_CA: "ca.pem", TEMPORAL_TLS_SERVER_CA_CERT_DATA: ca }, "are both set"],
    [{ TEMPORAL_TLS_DISABLE_HOST_VERIFICATION: "true" }, "set TEMPORAL_TLS_SERVER_NAME"],
  ] as const) {
    expect(() => tlsOf(env)).toThrow(message);
    expect(() => tlsOf(env)).not.toThrow(/secret|PRIVATE/);
  }
});
