import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import type { McpServer } from "outlast";
import { expect } from "vitest";
import { z } from "zod";
import { parseExact } from "../../core/base/json.ts";
import { next } from "../support/events.ts";
import { type Defer, test } from "../support/harness.ts";
// @ts-expect-error It is plain JavaScript, so that Node.js can run it as a server.
import { answerTo } from "./literal-server.mjs";
import { calls, obedient, outcomes, shownTool, warningsOf } from "./support.ts";

const ID = "1234567890123456789";
const PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
const WAYS = ["stdio", "JSON", "events", "the protocol of 2026"] as const;

interface Script {
  pages: Record<string, string>;
  answers?: Record<string, string>;
}

async function serve(defer: Defer, way: (typeof WAYS)[number], given: Script): Promise<McpServer> {
  const script = { answers: {}, ...given, modern: way === "the protocol of 2026" };
  if (way === "stdio") {
    const args = [fileURLToPath(new URL("literal-server.mjs", import.meta.url))];
    return { command: process.execPath, args, env: { LITERAL_SCRIPT: JSON.stringify(script) }, listTimeout: "40s" };
  }
  const http = createServer(async (request, response) => {
    const answer = request.method === "POST" ? answerTo(await text(request), script) : undefined;
    if (!answer) response.writeHead(request.method === "POST" ? 202 : 405).end();
    else if (way !== "events") response.writeHead(200, { "content-type": "application/json" }).end(answer);
    else response.writeHead(200, { "content-type": "text/event-stream" }).end(`: hello\r\n\r\ndata: ${answer}\r\n`);
  });
  await once(http.listen(0, "127.0.0.1"), "listening");
  defer(() => void http.close().closeAllConnections());
  return { url: `http://127.0.0.1:${(http.address() as AddressInfo).port}/mcp` };
}

const block = (said: string) => JSON.stringify({ type: "text", text: said });
const saying = (said: string, rest = "") => `"result":{"content":[${block(said)}]${rest}}`;
const pageOf = (names: string[], nextCursor: unknown = null) =>
  JSON.stringify({ tools: names.map((name) => ({ name, inputSchema: { type: "object" } })), nextCursor });
const unknown = { status: "unknown" };
const ok = (result: unknown) => ({ status: "ok", result });
const failed = (message: string) => ({ status: "error", message });

const RESULTS: Record<string, [answer: string, outcome: object]> = {
  long_in_text: [saying(`{"id":${ID}}`), ok(`{"id":${ID}}`)],
  long_in_both: [saying(`{"id": ${ID}}`, `,"structuredContent":{"id":${ID}}`), ok({ id: ID })],
  text_beside: [
    saying("The key is under the pot.", ',"structuredContent":{"found":true}'),
    ok({ result: { found: true }, content: ["The key is under the pot."] }),
  ],
  other_json: [saying('{"n":2}', ',"structuredContent":{"n":1}'), ok({ result: { n: 1 }, content: ['{"n":2}'] })],
  field_as_text: [saying("Dear Ann", ',"structuredContent":{"content":"Dear Ann"}'), ok({ content: "Dear Ann" })],
  items_as_text: [
    `"result":{"content":[${block("a")},${block("2")}],"structuredContent":{"result":["a",2]}}`,
    ok({ result: ["a", 2] }),
  ],
  beside_file: [
    `"result":{"content":[{"type":"image","mimeType":"image/png","data":"${PNG}"}],"structuredContent":{"w":1,"data":"${PNG}"}}`,
    ok({ result: { w: 1, data: "[file in content]" }, content: ["[attachment 1: image/png]"] }),
  ],
  nulls: [
    '"error":null,"took":3,"result":{"content":[null,{"type":"text","text":"Saved.","annotations":null,"_meta":null}],' +
      '"structuredContent":null,"isError":null,"_meta":null}',
    ok("Saved."),
  ],
  null_data: ['"result":{"content":null,"structuredContent":{"a":null}}', ok({ a: null })],
  link: [
    '"result":{"content":[{"type":"resource_link","uri":"x:1","title":"T","size":2,"mimeType":null}]}',
    ok({ uri: "x:1", title: "T", size: 2 }),
  ],
  new_type: [
    `"result":{"content":[${block("A")},{"type":"table","rows":[[1]]}]}`,
    ok(["A", { type: "table", rows: [[1]] }]),
  ],
  bare_text: ['"result":{"content":"Paid."}', ok("Paid.")],
  own_fields: ['"result":{"rows":[1]}', ok({ rows: [1] })],
  error_with_data: [saying("No.", ',"structuredContent":{"left":3},"isError":true'), failed('No. {"left":3}')],
  error_as_text: [saying("No.", ',"isError":"true"'), failed("No.")],
  error_in_python: [saying("No.", ',"is_error":true'), failed("No.")],
  odd_error: ['"result":null,"error":"Out of paper."', unknown],
  no_result: ['"result":null', unknown],
  result_and_error: [`${saying("Paid.")},"error":{"code":-32602,"message":"Tool result_and_error not found"}`, unknown],
  task: ['"result":{"task":{"taskId":"t1","status":"working"}}', unknown],
};

const SCHEMA = `{"type":"object","required":null,"description":null,"properties":{
  "id":{"type":"integer","maximum":9223372036854775807},"ids":{"type":"array","items":{"type":"number"}},
  "name":{"type":"string","title":null},"any":{},"team":{"type":"integer","enum":[${ID}]},
  "page":{"type":"string","default":null},"size":{"type":"integer","default":10}}}`.replaceAll("\n", "");

test.for(WAYS)(
  "data passes unchanged, and a harmless departure is accepted, over %s",
  async (way, { start, defer }) => {
    const names = Object.keys(RESULTS);
    const echo = `{"name":"echo","title":null,"description":null,"annotations":null,"outputSchema":null,"inputSchema":${SCHEMA}}`;
    const s = await serve(defer, way, {
      pages: { "": pageOf(names, "b"), b: `{"tools":[null,7,{"name":"bad","inputSchema":[]},${echo}],"_meta":null}` },
      answers: Object.fromEntries(names.map((name) => [name, RESULTS[name]![0]])),
    });
    const writes = names.filter((name) => RESULTS[name]![1] === unknown).map((name) => [name, { effect: "once" }]);
    const written = [
      "{}",
      `{"id":${ID},"ids":[1,-1152921504606846976,0.12345678901234567891],"team":${ID}}`,
      `{"id":"${ID}","name":"${ID}"}`,
      `{"any":${ID}}`,
    ];
    const { chat, mock } = await start({
      agent: { mcp: { s: { ...s, defaults: { effect: "read" }, tools: Object.fromEntries(writes) } } },
      model: (request) =>
        request.text === "Echo" && request.step === 0
          ? { calls: written.map((text) => ({ tool: "echo", arguments: text })) }
          : obedient(request),
    });

    const results = await outcomes(chat, ...names);
    const seen = results.map(({ status, result, error }) =>
      status === "unknown" ? unknown : error ? { status, message: error.message } : { status, result },
    );
    expect(seen).toEqual(Object.values(RESULTS).map(([, outcome]) => outcome));
    expect(JSON.stringify(mock.requests[1]!.body)).toContain("The key is under the pot.");
    expect(JSON.stringify(mock.requests[1]!.body)).not.toContain("1234567890123456800");
    expect(shownTool(mock.requests[0]!, "echo").schema.properties.team.description).toBe(`One of: ${ID}.`);
    expect(await warningsOf(chat)).toEqual([expect.stringMatching(/"bad".*no input schema/)]);

    const { calls: made } = await chat.ask("Echo");
    expect(made.map(({ status }) => status)).toEqual(["ok", "ok", "ok", "invalid"]);
    const received = await Promise.all(made.slice(0, 3).map(({ id }) => chat.result(id)));
    expect(received).toEqual(["{}", written[1], `{"id":${ID},"name":"${ID}"}`]);
  },
);

test("code gets the JSON of a result that has text too, and a check sees the schema's defaults", async ({
  start,
  defer,
}) => {
  const server = await serve(defer, "JSON", {
    pages: { "": `{"tools":[{"name":"find","inputSchema":${SCHEMA}}]}` },
    answers: { find: RESULTS.text_beside![0] },
  });
  const checked: unknown[] = [];
  const find = { output: z.object({ found: z.boolean() }), check: (input: unknown) => void checked.push(input) };
  const { chat } = await start({ agent: { mcp: { s: { ...server, tools: { find } } } }, model: obedient });
  const [found] = await outcomes(chat, "find");

  expect(found).toMatchObject(RESULTS.text_beside![1]);
  expect(await chat.result(found!.callId)).toEqual({ found: true });
  expect(checked).toEqual([{ size: 10 }]);
});

test("the model is told of an argument that was dropped, also after an approval", async ({ start, defer }) => {
  const tools = ["plain", "approved"].map((name) => `{"name":"${name}","inputSchema":${SCHEMA}}`);
  const server = await serve(defer, "JSON", { pages: { "": `{"tools":[${tools}]}` } });
  const s = { ...server, tools: { approved: { needsApproval: true } } };
  const { chat, mock } = await start({ agent: { mcp: { s } }, model: obedient });
  const turn = await chat.send(calls(["plain", { dry_run: true }], ["approved", { force: false }]));
  await chat.approve((await next(turn, "request_opened")).request.id, { by: "dana" });
  await turn.answer();

  expect(JSON.stringify(mock.requests[1]!.body)).toMatch(/not used\. dry_run: dropped.*not used\. force: dropped/);
});

test("a listing that goes round in a circle gives its tools once", async ({ start, defer }) => {
  const counting = Array.from({ length: 300 }, (_, page) => [page || "", pageOf(["e"], page + 1)]);
  const listings: Script["pages"][] = [
    { "": pageOf(["a"], "1"), 1: pageOf(["a"], "1") },
    { "": pageOf(["b"], "1"), 1: pageOf([], "2"), 2: pageOf(["c"], "3"), 3: pageOf(["d"], "1") },
    Object.fromEntries(counting),
    { "": '{"tools":null}' },
  ];
  const servers = await Promise.all(listings.map((pages) => serve(defer, "JSON", { pages })));
  const { chat, mock } = await start({ agent: { mcp: Object.fromEntries(servers.map((each, i) => [`s${i}`, each])) } });
  await chat.ask("Hello");

  expect(mock.requests[0]!.tools).toEqual(["a", "b", "c", "d", "e"]);
  expect(await warningsOf(chat)).toEqual([]);
});

test("a number becomes a string only if a double would change it", () => {
  const changed = [
    ID,
    `-${ID}`,
    "1152921504606846976",
    `1${"0".repeat(21)}`,
    "99999999999999.99",
    "1e999",
    "1e-999",
    "NaN",
  ];
  const kept = [
    "0",
    "0.0",
    "9007199254740991",
    "0.30000000000000004",
    "0.10000000000000001",
    "1.5e300",
    "2.500000000000000000",
  ];
  expect(parseExact(`[${[...changed, ...kept]}]`)).toEqual([...changed, ...kept.map(Number)]);
  expect(parseExact(`["\\\\",${ID},"\\" ${ID} NaN"]`)).toEqual(["\\", ID, `" ${ID} NaN`]);
});
