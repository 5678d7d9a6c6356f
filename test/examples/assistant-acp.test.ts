import { join } from "node:path";
import { PassThrough, Readable, Writable } from "node:stream";
import { ndJsonStream } from "@agentclientprotocol/sdk";
import { expect } from "vitest";
import { editorAt, editorOn } from "../gateway/acp-support.ts";
import { REPO, start } from "../support/cli.ts";
import { test } from "../support/harness.ts";
import { TEST_ALL } from "../support/long.ts";

test.runIf(TEST_ALL)("the assistant answers an app and an editor over ACP, as their user", async ({ defer }) => {
  const demo = start(join(REPO, "node_modules/.bin/jiti"), ["examples/assistant/demo.ts", "--acp"], REPO);
  defer(() => demo.child.kill("SIGTERM") && demo.finished);
  const [, host, token] = await demo.sees(/ws:\/\/([^/]+).*\n(\S+)\n/);
  const { command, args, env } = JSON.parse((await demo.sees(/^(\{.*\})\n/m))[1]!);
  const { child } = start(command, args, REPO, env);
  const output = Readable.toWeb(child.stdout.pipe(new PassThrough())) as ReadableStream<Uint8Array>;

  for (const editor of [
    await editorAt(defer, `http://${host}`, { agent: "assistant", protocols: ["acp", `bearer.${token}`] }),
    await editorOn(defer, ndJsonStream(Writable.toWeb(child.stdin), output)),
  ]) {
    const id = await editor.newSession();
    await editor.prompt(id, "What did I post about hiking?");
    expect(editor.lines()).toEqual(["search_my_content: completed", expect.stringMatching(/^agent: .*Hiked/)]);
    await editor.prompt(id, "What did I post about cellos?");
    expect(editor.lines().at(-1)).toBe("agent: I found nothing.");
  }
  child.stdin.end();
});
