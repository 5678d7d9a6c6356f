import { appendFile, readdir } from "node:fs/promises";
import { join } from "node:path";
import { expect } from "vitest";
import { project } from "../support/cli.ts";
import { test } from "../support/harness.ts";
import { fact, keys, writerOn } from "./support.ts";

test("`outlast audit` prints a model's text as text, and its exit code says whether the trail holds", async ({
  folder,
  defer,
}) => {
  const tool = "x\u001b[2J\u009b\u202e\nforged ok";
  const { write } = await writerOn(folder, defer);
  await write([fact({ tool, at: "2026-03-01T00:00:00.000Z" }), fact({ input: { n: 2 } })]);
  const { run } = project({}, { OUTLAST_AUDIT: folder, OUTLAST_KEYS: keys });
  const [text, json, passed] = await Promise.all([
    run(["audit", "list", "--until", "2026-03-02"]),
    run(["audit", "list", "--json", "--arguments", '{"n":1}']),
    run(["audit", "verify", "--save", "checkpoint.json"]),
  ]);
  await appendFile(join(folder, (await readdir(folder)).find((name) => name.endsWith(".jsonl"))!), "{}\n");
  const failed = await run(["audit", "verify", "--against", "checkpoint.json"]);

  expect(text.stdout).toBe(
    '2026-03-01T00:00:00.000Z call     agent/c1 "x\\u001b[2J\\u009b\\u202e\\nforged ok" ok actor=u1\n',
  );
  expect(JSON.parse(json.stdout)).toMatchObject([{ tool }]);
  expect(json.stdout).toMatch(/^[ -~\n]*$/);
  expect(passed).toMatchObject({ code: 0, stdout: "Verified 2 records in 1 chain.\n" });
  expect(failed).toMatchObject({ code: 1, stdout: expect.stringMatching(/line 3 is not signed.\nFAILED: 1 problem/) });
});
