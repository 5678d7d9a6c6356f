import { createServer, request } from "node:http";
import { text } from "node:stream/consumers";
import { exportJWK, generateKeyPair, SignJWT } from "jose";
import { expect } from "vitest";
import { startCodecServer } from "../../cli/codec/server.ts";
import { resolveSettings } from "../../core/base/settings.ts";
import { openStores } from "../../stores/index.ts";
import { findProgram } from "../../testing/programs.ts";
import { listening } from "../gateway/support.ts";
import { freePort, project, start as startProgram } from "../support/cli.ts";
import { test } from "../support/harness.ts";
import { joinedStores } from "../support/stores.ts";
import { ENCRYPTED, K1, K2 } from "./support.ts";

const UI = "http://localhost:8233";
const TOKEN = "t".repeat(32);
const base64 = (value: string) => Buffer.from(value).toString("base64");
const PLAIN = { payloads: [{ metadata: { encoding: base64("json/plain") }, data: base64('"A secret."') }] };

/** Not fetch, which cannot set Host. */
function post(url: string, body: unknown, headers = {}, method = "POST") {
  return new Promise<{ status: number | undefined; headers: object; body: any }>((resolve, reject) => {
    const sent = request(url, { method, headers }, async (response) => {
      const answer = await text(response);
      resolve({ status: response.statusCode, headers: response.headers, body: answer && JSON.parse(answer) });
    });
    sent.on("error", reject).end(typeof body === "string" ? body : JSON.stringify(body));
  });
}

test("on loopback it serves the UI's origin and no other, and fetches stored payloads", async ({ folder, defer }) => {
  const settings = resolveSettings({ ...ENCRYPTED, storage: folder }, {});
  const { url, close } = await startCodecServer(settings, { host: "127.0.0.1", port: 0, origin: [UI] });
  defer(close);
  const { body: sealed } = await post(`${url}/encode`, PLAIN);
  expect(sealed.payloads).toEqual([{ metadata: { encoding: base64("binary/encrypted") }, data: expect.any(String) }]);
  const allowed = { "access-control-allow-origin": UI, "access-control-allow-credentials": "true" };
  expect(await post(`${url}/decode`, sealed, { origin: UI })).toMatchObject({ body: PLAIN, headers: allowed });
  expect((await post(`${url}/decode`, PLAIN)).body).toEqual(PLAIN);
  expect(await post(`${url}/decode`, "", { origin: UI }, "OPTIONS")).toMatchObject({
    status: 204,
    headers: { ...allowed, "access-control-allow-headers": expect.stringContaining("x-namespace") },
  });
  for (const headers of [
    { origin: "https://other.test" },
    { origin: "null" },
    { host: "other.test" },
    { "x-forwarded-for": "x" },
  ]) {
    const refused = await post(`${url}/decode`, sealed, headers);
    expect([refused.status, "access-control-allow-origin" in refused.headers]).toEqual([403, false]);
  }
  for (const body of ["{", { payloads: [{ data: "*" }] }]) expect((await post(`${url}/decode`, body)).status).toBe(400);

  const other = await openStores({ namespace: "default", keys: K2, encrypt: true });
  const [foreign] = await other.dataConverter.payloadCodecs![0]!.encode([{ data: Buffer.from("1") }]);
  const payloads = [{ ...sealed.payloads[0], data: Buffer.from(foreign!.data!).toString("base64") }];
  expect(await post(`${url}/decode`, { payloads }, { origin: UI })).toMatchObject({
    status: 400,
    headers: allowed,
    body: { error: { message: expect.stringContaining('"k2". Add that key') } },
  });

  const [driver] = (await joinedStores(settings)).dataConverter.externalStorage!.drivers;
  const claimTo = async (namespace: string) => {
    const context = {
      limiter: { permit: (_: unknown, work: any) => work() },
      target: { kind: "workflow", id: "a/1", namespace },
    };
    const payload = { metadata: { encoding: Buffer.from("json/plain") }, data: Buffer.from('"A secret."') };
    const [{ claimData }] = (await driver!.store(context as never, [payload])) as any;
    const metadata = {
      encoding: base64("json/protobuf"),
      messageType: base64("temporal.api.sdk.v1.ExternalStorageReference"),
    };
    const data = base64(JSON.stringify({ driverName: driver!.name, claimData }));
    return { payloads: [{ metadata, data, externalPayloads: [{ sizeBytes: "11" }] }] };
  };
  const claim = await claimTo("default");
  for (const path of ["decode", "download"]) expect((await post(`${url}/${path}`, claim)).body).toEqual(PLAIN);
  expect((await post(`${url}/decode?preserveStorageRefs=true`, claim)).body).toEqual(claim);
  expect((await post(`${url}/decode`, await claimTo("another"))).status).toBe(400);
});

test("with a login it takes the issuer's tokens that have every claim, and off loopback it needs one", async ({
  defer,
}) => {
  const { publicKey, privateKey } = await generateKeyPair("ES256");
  const keys = JSON.stringify({ keys: [await exportJWK(publicKey)] });
  const issuer = await listening(
    defer,
    createServer((_, response) => response.end(keys)),
  );
  const tokenWith = (claims: object) =>
    new SignJWT({ iss: issuer, aud: "codec", sub: "ann", groups: ["staff", "operators"], ...claims })
      .setProtectedHeader({ alg: "ES256" })
      .setExpirationTime("1m")
      .sign(privateKey);
  const settings = resolveSettings(ENCRYPTED, {});
  const local = { host: "127.0.0.1", port: 0 };
  const login = { token: TOKEN, issuer, audience: "codec", claim: ["groups=staff", "groups=operators"] };
  const { url, close } = await startCodecServer(settings, { ...local, ...login });
  defer(close);
  const lacking = ["staff", "operators"].map((group) => tokenWith({ groups: [group] }));
  const tokens = [TOKEN, tokenWith({}), ...lacking, tokenWith({ aud: "shop" }), `${TOKEN}x`, ""];
  const statusOf = async (token: unknown) =>
    (await post(`${url}/decode`, PLAIN, { authorization: `Bearer ${await token}` })).status;
  expect(await Promise.all(tokens.map(statusOf))).toEqual([200, 200, 403, 403, 401, 401, 401]);

  for (const [options, message] of [
    [{ host: "0.0.0.0" }, "needs a login"],
    [{ token: "short" }, "needs 32 characters"],
    [{ issuer }, "needs --audience"],
    [{ claim: ["a=b"] }, "need --issuer"],
    [{ ...login, claim: ["a=b", ""] }, "--claim takes"],
    [{ origin: ["*"] }, "--origin takes"],
    [{ issuer: "http://login.test", audience: "codec" }, "over https"],
  ] as const) {
    await expect(startCodecServer(settings, { ...local, ...options })).rejects.toThrow(message);
  }
});

test("Temporal's CLI reads an encrypted conversation through `outlast codec-server`", async ({ world, folder }) => {
  const { addWorker, addClient, settings, chat } = await world({ model: () => "The answer is 42." });
  const cli = project({}, { OUTLAST_KEYS: K1, OUTLAST_CODEC_TOKEN: TOKEN });
  const server = cli.start(["codec-server", "--port", String(await freePort())]);
  await addWorker({}, ENCRYPTED);
  await (await addClient(ENCRYPTED)).run("agent", "Hello.", { id: chat.workflowId.split("/")[1] });
  const [, url] = await server.sees(/is ready at (\S+)/);

  const show = ["workflow", "result", "--address", settings.address, "-w", chat.workflowId];
  const codec = ["--codec-endpoint", url!, "--codec-auth", `Bearer ${TOKEN}`];
  const { stdout } = await startProgram(await findProgram("temporal"), [...show, ...codec], folder).finished;
  expect(stdout).toContain("The answer is 42.");
  server.child.kill("SIGTERM");
  expect((await server.finished).code).toBe(0);
});
