import { readdirSync, readFileSync } from "node:fs";
import { createServer, type ServerResponse } from "node:http";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import type { McpOAuth } from "outlast";
import { expect } from "vitest";
import { listening } from "../gateway/support.ts";
import { REPO, start as startProcess } from "../support/cli.ts";
import { test } from "../support/harness.ts";
import { TEST_ALL } from "../support/long.ts";
import { newKey } from "./support.ts";

const SCENARIOS = 33;
/** Extensions that Outlast lacks. */
const LEFT = ["auth/dpop", "auth/dpop-nonce", "auth/enterprise-managed-authorization", "auth/wif-jwt-bearer"];
/** The suite takes a command for its client. This one reports its scenario, and waits while an agent plays it. */
const WAITING = `"${process.execPath}" -e "const { env, argv } = process; fetch(env.DRIVER_URL, { method: 'POST', body: JSON.stringify([env.MCP_CONFORMANCE_SCENARIO, argv[1], env.MCP_CONFORMANCE_CONTEXT]) })"`;

function oauthFor(name: string, context: any): McpOAuth {
  const {
    client_id: clientId,
    client_secret: clientSecret,
    private_key_pem: pem,
    signing_algorithm: algorithm,
  } = context;
  const client = { clientId, clientSecret, privateKey: pem && { pem, algorithm } };
  if (name.includes("client-credentials")) return { grant: "client_credentials", ...client };
  const clientMetadataUrl = clientId ? undefined : "https://conformance-test.local/client-metadata.json";
  return { redirectUrl: "http://localhost:3000/callback", ...client, clientMetadataUrl };
}

test.runIf(TEST_ALL)(
  "passes the conformance suite's OAuth scenarios",
  { timeout: 300_000 },
  async ({ world, folder, defer }) => {
    const runs: { name: string; url: string; oauth: McpOAuth; waiting: ServerResponse }[] = [];
    const driver = createServer(async (request, waiting) => {
      const [name, url, context] = (await json(request)) as [string, string, string | null];
      if (name.startsWith("auth/"))
        runs.push({ name, url, oauth: oauthFor(name, JSON.parse(context ?? "{}")), waiting });
      else waiting.end();
    });
    const args = ["client", "--suite", "all", "--command", WAITING, "--timeout", "280000", "-o", folder];
    const env = { DRIVER_URL: await listening(defer, driver) };
    const suite = startProcess(process.execPath, [join(REPO, "test/mcp/conformance-main.mjs"), ...args], folder, env);
    await expect.poll(() => runs.length, { timeout: 100_000 }).toBe(SCENARIOS);

    const keys = newKey();
    const opened = await world({
      model: ({ step, tools }) =>
        step > 0 || tools.length === 0 ? "Done." : { calls: [{ tool: tools[0]!, input: {} }] },
    });
    const agents = runs.map(({ url, oauth }, index) => [
      `a${index}`,
      { model: opened.model(), mcp: { server: { url, oauth } } },
    ]);
    await opened.addWorker({ config: { agents: Object.fromEntries(agents) } }, { keys });
    const client = await opened.addClient({ keys });
    const actor = { id: "ann" };
    for (const [index, { waiting }] of runs.entries()) {
      const chat = client.conversation(`a${index}`, opened.settings.taskQueue, { actor });
      for await (const event of (await chat.send("Go")).events()) {
        if (event.type !== "request_opened") continue;
        // The suite's authorization server agrees at once. A user whose callback is refused gives up.
        const callback = (await fetch(event.request.url!, { redirect: "manual" })).headers.get("location") ?? "";
        await client.finishSignIn(callback, { actor }).catch(() => chat.deny(event.request.id, { by: actor.id }));
      }
      waiting.end();
    }
    await suite.finished;

    const files = readdirSync(folder, { recursive: true }).map(String);
    const failures = runs.flatMap(({ name }) => {
      const file = files.find((path) => new RegExp(`^${name}-\\d{4}-.*checks.json$`).test(path));
      const checks: { id: string; status: string }[] = JSON.parse(readFileSync(join(folder, file!), "utf8"));
      const failed = checks.filter(({ status }) => status === "FAILURE" || status === "WARNING");
      return failed.length > 0 || !checks.some(({ status }) => status === "SUCCESS") ? [[name, failed]] : [];
    });
    const byName = Object.fromEntries(failures);
    expect(
      Object.keys(byName).sort(),
      JSON.stringify(failures.filter(([name]) => !LEFT.includes(name as string))),
    ).toEqual(LEFT);
  },
);
