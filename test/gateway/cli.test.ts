import { expect } from "vitest";
import { freePort, projectOf } from "../support/cli.ts";
import { CLAUDE, test } from "../support/harness.ts";
import { at, callerAt, newId } from "./support.ts";

const CONFIG = `
import { bedrock, defineConfig } from "outlast";
const agent = { model: bedrock("${CLAUDE}") };
export default defineConfig({ agents: { agent, inner: agent }, gateway: { agents: ["agent"] } });`;

test("serve answers for the config's choice of agents, and tells its streams when it stops", async ({ start }) => {
  const cli = projectOf(await start());
  cli.write({ "outlast.config.mjs": CONFIG });
  const [port, id] = [String(await freePort()), newId()];
  expect(await cli.run(["serve", "--port", port, "--host", "0.0.0.0"])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("serves only this machine, not 0.0.0.0. Set gateway.auth."),
  });

  const serve = cli.start(["serve", "--port", String(await freePort())]);
  const web = callerAt((await serve.sees(/ready at (\S+) with: agent\n/))[1]!);
  const stream = await web.follow(at(id, "/events"));
  expect((await web.post(at(id, "/messages"), { text: "Hi." })).body).toMatchObject({ id });
  expect((await stream.until("turn_ended")).error).toBeUndefined();
  serve.child.kill("SIGTERM");
  expect((await stream.until("end")).code).toBe("unavailable");
  expect((await serve.finished).code).toBe(0);
});
