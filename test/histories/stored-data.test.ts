import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { openAudit, readExport, recordedSteps } from "outlast/client";
import { expect } from "vitest";
import { Signer } from "../../stores/audit/signer.ts";
import { ofType } from "../support/events.ts";
import { test } from "../support/harness.ts";
import { taskFailures } from "../support/history.ts";
import { type Files, historiesIn, KEYS, loadStored, startOf, writeFiles } from "./stored.ts";

const scenarios = loadStored();
const having = (name: string) => [...scenarios].filter(([, files]) => files.has(name));
const jsonIn = (files: Files, name: string) => JSON.parse(String(files.get(name)));
const edited = (files: Files, where: RegExp, edit: (bytes: Buffer) => Buffer | string): Files =>
  new Map([...files].filter(([path]) => where.test(path)).map(([path, bytes]) => [path, Buffer.from(edit(bytes))]));

test.for(having("export.json"))("the export of %s opens, with every step's prompt and files", ([, files]) => {
  const saved = jsonIn(files, "export.json");
  const exported = readExport(String(files.get("export.json")));
  const steps = [...recordedSteps(exported)];

  expect(exported).toMatchObject(saved);
  expect(steps).toHaveLength(ofType(jsonIn(files, "transcript.json"), "model_replied").length);
  expect(steps.map(({ input }) => input?.missingFiles())).toEqual(steps.map(() => []));
  const parts = steps
    .at(-1)!
    .input!.prompt()
    .messages.flatMap(({ parts }) => parts);
  expect(parts.filter(({ type }) => type === "file")).toMatchObject([{ name: "report.txt" }]);
  expect(() => readExport(JSON.stringify({ ...saved, version: 99 }))).toThrow(/version 99.*Upgrade Outlast/);
});

test.for(having("audit.json"))("the audit trail of %s lists and verifies", async ([, files], { folder, defer }) => {
  const { records, checkpoint } = jsonIn(files, "audit.json");
  writeFiles(folder, files);
  const trail = await openAudit({ audit: join(folder, "audit"), keys: KEYS });
  defer(() => trail.close());

  expect(records.map(({ kind }: any) => kind)).toEqual(expect.arrayContaining(["call", "decision", "intent"]));
  expect(await trail.list()).toMatchObject(records);
  expect(await trail.verify({ against: checkpoint })).toMatchObject({ ok: true, records: records.length });

  const later = (bytes: Buffer) => {
    const { key: _, mac: __, ...link } = JSON.parse(String(bytes).split("\n")[0]!);
    return `${new Signer(KEYS).sign("link", { ...link, version: 99 }).text}\n`;
  };
  writeFiles(folder, edited(files, /^audit\/.*\.jsonl$/, later));
  expect(JSON.stringify((await trail.verify()).problems)).toMatch(/format 99: upgrade Outlast/);
  expect(await trail.list()).toEqual([]);
});

// A server cannot import a history, so each conversation is started from what its last rollover carried.
test("a stored conversation is read whole from its archives and blobs, and goes on", async ({
  world,
  folder,
  defer,
}) => {
  const stored = having("export.json").map(([, files]) => files);
  expect(stored.length).toBeGreaterThan(1);
  for (const files of stored) writeFiles(folder, files);
  const { client, temporal, settings, mock, addWorker, histories } = await world({
    settings: { storage: join(folder, "storage"), keys: KEYS },
  });
  await addWorker({ modelOptions: { contextWindow: 2_000_000 } }, { audit: join(folder, "audit") });

  for (const files of stored) {
    const { workflowId, workflowType, input } = startOf(historiesIn(files).at(-1)!);
    const where = { namespace: "default", taskQueue: { name: settings.taskQueue }, requestId: randomUUID() };
    await temporal.workflowService.startWorkflowExecution({ ...where, workflowId, workflowType, input });
    defer(() => temporal.workflow.getHandle(workflowId!).terminate());
    const chat = client.conversationOf(workflowId!);
    const { entries, blobs } = jsonIn(files, "export.json");
    const transcript = await chat.transcript();

    const events = jsonIn(files, "transcript.json");
    // A cursor of 0.1.0 lacks the hash at the end, and must still name the same event.
    expect(transcript).toMatchObject(
      events.map((event) => ({ ...event, cursor: expect.stringContaining(event.cursor) })),
    );
    expect(await chat.transcript({ after: events[2].cursor })).toEqual(transcript.slice(3));
    expect(await chat.export()).toMatchObject({ entries, blobs, gaps: [], missingBlobs: [] });
    const cut = ofType(transcript, "call_finished").find(({ tool }) => tool === "cut")!;
    expect(await chat.result(cut.callId)).toHaveLength(2000);

    writeFiles(folder, edited(files, /\/journal-.*\.blob$/, inLaterFormat));
    await expect(chat.export().then(() => "It opened.")).rejects.toThrow("Upgrade Outlast");

    expect((await chat.ask("And now?")).text).toBe("Done.");
    const sent = mock.requests.at(-1)!.messages.flatMap(({ files }) => files);
    expect(Object.values(blobs)).toContain(Buffer.from(sent[0]!.bytes).toString("base64"));
  }

  const later = { taskQueue: settings.taskQueue, workflowId: `agent/${randomUUID()}` };
  const start = { version: 99, agent: "agent" };
  const refused = await temporal.workflow
    .execute("outlastConversation", { ...later, args: [start] })
    .catch((error) => error);
  expect(refused.cause.message).toContain("upgrade Outlast");
  // One that a later worker rolled over must wait for such a worker, and not end.
  const waiting = await temporal.workflow.start("outlastConversation", { ...later, args: [start, {}] });
  defer(() => waiting.terminate());
  await expect.poll(async () => taskFailures(await histories(waiting))[0]).toContain("upgrade Outlast");
});

/** An archive in clear text has its version in its JSON, and a sealed one in its third byte. */
function inLaterFormat(archive: Buffer): Buffer | string {
  const isClear = archive.toString("utf8", 0, 1) === "{";
  return isClear ? JSON.stringify({ version: 99 }) : Buffer.from(archive).fill(99, 2, 3);
}
