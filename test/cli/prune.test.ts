import { readdirSync } from "node:fs";
import { attachment } from "outlast";
import { expect } from "vitest";
import { projectOf } from "../support/cli.ts";
import { test } from "../support/harness.ts";
import { joinedStores } from "../support/stores.ts";

test("prune removes the blobs of a conversation that is gone, and no others", async ({ start, folder }) => {
  const world = await start({ settings: { storage: folder } });
  const data = Buffer.from("word ".repeat(20_000));
  await world.chat.ask("Read this.", { attachments: [attachment({ data, mediaType: "text/plain" })] });
  await world.chat.end();
  // Temporal takes a minute to delete a workflow, so this blob's conversation is one that it never had.
  const gone = world.newChat();
  await (await joinedStores({ namespace: "default", storage: folder })).blobs!.put(gone.workflowId, data);

  const cli = projectOf(world);
  const files = () =>
    readdirSync(folder, { recursive: true, withFileTypes: true }).filter((each) => each.isFile()).length;
  const before = files();
  const [recent, dry] = await Promise.all([cli.run(["prune"]), cli.run(["prune", "--older-than", "0s", "--dry-run"])]);
  expect(recent.stdout).toBe("Removed 0 blobs (0 bytes) of 0 conversations.\n");
  expect(dry.stdout).toBe(`${gone.workflowId}\nWould remove 1 blob (97.66 KB) of 1 conversation.\n`);
  expect(files()).toBe(before);

  const { stdout } = await cli.run(["prune", "--older-than", "0s", "--json"]);
  expect(JSON.parse(stdout)).toEqual({ conversations: [gone.workflowId], blobs: 1, bytes: 100_000, unmarked: [] });
  expect(files()).toBe(before / 2);
});
