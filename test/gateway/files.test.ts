import { attachment, defineTool } from "outlast";
import { z } from "zod";
import { newKey } from "../mcp/support.ts";
import { test } from "../support/harness.ts";
import { PNG } from "../support/png.ts";
import { at, newId, serveGateway } from "./support.ts";

const SCRIPT = Buffer.from('<svg xmlns="http://www.w3.org/2000/svg" onload="alert(1)"/>');
const DOWNLOAD = "application/octet-stream";

/** What a tool gives, and then the type and the name under which it is served. */
const FILES = [
  [{ data: PNG, mediaType: "image/png", name: "京都.png" }, "image/png", "京都.png"],
  [{ data: PNG, mediaType: "image/png", name: "photo.html" }, "image/png", "photo.html.png"],
  [{ data: SCRIPT, mediaType: "text/html", name: 'a"\r\nset-cookie: b.html' }, DOWNLOAD, "a___set-cookie_ b.html"],
  [{ data: SCRIPT, mediaType: "text/plain", name: "../../logo.svg" }, DOWNLOAD, "_.._logo.svg.txt"],
  [{ data: SCRIPT, mediaType: "application/pdf", name: "bill\u202efdp.exe" }, DOWNLOAD, "bill_fdp.exe.pdf"],
  [{ data: PNG, mediaType: "text/csv", name: "it's (1).csv" }, DOWNLOAD, "it's (1).csv"],
] as const;

const fetchFiles = defineTool({
  description: "Fetches files.",
  input: z.object({}),
  effect: "read",
  run: () => FILES.map(([file]) => attachment(file)),
});

const auth = ({ headers }: Request) => {
  const [id, tenant] = headers.get("authorization")?.replace("Bearer ", "").split("@") ?? [];
  return id ? { id, tenant } : undefined;
};

test.concurrent.for(["without storage", "in encrypted storage"])(
  "files go only to their owner, and as nothing that runs, after a rollover and in a fork: %s",
  async (mode, { start, folder, defer, expect }) => {
    const hasStorage = mode !== "without storage";
    const { client, temporal } = await start({
      agent: { tools: { fetchFiles } },
      config: { rolloverEvents: 40 },
      model: ({ text, step }) =>
        text.startsWith("Fetch") && step === 0 ? { calls: [{ tool: "fetchFiles" }] } : "Done.",
      settings: hasStorage ? { storage: folder, ...{ keys: newKey(), encrypt: true } } : {},
    });
    const web = await serveGateway(defer, { client, auth, isOperator: ({ id }) => id === "olga" });
    const [ann, id, forkId] = [web.as("ann@acme"), newId(), newId()];
    const ask = async (path: string, body: object) => {
      const sent = await ann.post(at(id, path), body);
      expect((await ann.get(at(id, `/messages/${sent.body.messageId}`))).body.text).toBe("Done.");
      return sent.body.workflowId as string;
    };
    const get = (path: string, user = "ann@acme") =>
      fetch(web.url + path, { headers: user ? { authorization: `Bearer ${user}` } : {} });

    const { uploadBytes } = (await ann.get("/limits")).body;
    expect(uploadBytes).toBe((hasStorage ? 18 * 1024 : 374) * 1024);
    const own = Buffer.concat([PNG, Buffer.alloc(hasStorage ? 1_000_000 : 1000)]);
    const message = { text: "Fetch.", attachments: [{ data: own.toString("base64"), mediaType: "image/png" }] };
    if (hasStorage) expect((await ann.post(at(id, "/messages"), message)).status).toBe(413);
    const workflowId = await ask("/uploads", message);
    const hasRolled = async () => {
      const about = { namespace: "default", execution: { workflowId } };
      const { workflowExecutionInfo: run } = await temporal.workflowService.describeWorkflowExecution(about);
      return run?.execution?.runId !== run?.firstRunId;
    };
    while (!(await hasRolled())) await ask("/messages", { text: "More." });
    expect((await ann.post(at(id, "/fork"), { id: forkId })).status).toBe(200);

    for (const each of [id, forkId]) {
      const { events } = (await ann.get(at(each))).body;
      const [said, called] = events.filter((event: any) => event.attachments?.length > 0);
      const pathOf = (cursor: string, index: number | string) => at(each, `/attachments/${cursor}/${index}`);
      expect(own.equals(Buffer.from(await (await get(pathOf(said.cursor, 0))).arrayBuffer()))).toBe(true);
      for (const [index, [{ data }, type, name]] of FILES.entries()) {
        const response = await get(pathOf(called.cursor, index));
        const [, shown, encoded] = /^(\w+); filename="[\w .()-]+"; filename\*=UTF-8''([\w%.-]+)$/.exec(
          response.headers.get("content-disposition")!,
        )!;
        expect([shown, decodeURIComponent(encoded!)]).toEqual([type === DOWNLOAD ? "attachment" : "inline", name]);
        expect(Object.fromEntries(response.headers)).toMatchObject({
          "content-type": type,
          "content-security-policy": expect.stringMatching(/default-src 'none'.*sandbox/),
          "x-content-type-options": "nosniff",
          "cache-control": expect.stringContaining("no-store"),
        });
        expect(Buffer.from(await response.arrayBuffer())).toEqual(data);
      }
      const photo = pathOf(called.cursor, 0);
      const refused = [
        ...["", "bob@acme", "ann@other", "olga@acme"].map((user) => get(photo, user)),
        ...[pathOf(called.cursor, 6), pathOf("1.9999.0", 0), pathOf("..%2F", 0), pathOf(called.cursor, -1)].map(
          (path) => get(path),
        ),
      ];
      expect((await Promise.all(refused)).map(({ status }) => status)).toEqual([
        401, 404, 404, 404, 404, 404, 400, 400,
      ]);
    }
    expect(web.errors).toEqual([]);
  },
);
