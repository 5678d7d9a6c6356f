// Gives oversized input to the gateway, the codec server and the client, and prints how each refused it and how soon.
// It runs in a process of its own, so that its heap can be limited.
import { connect } from "outlast/client";
import { createGateway } from "outlast/gateway";
import { startCodecServer } from "../../dist/cli/codec/server.js";

const [address] = process.argv.slice(2);
const client = await connect({ address, taskQueue: "unserved", env: {} });
const gateway = createGateway({ client, agents: ["agent"] });
const codec = await startCodecServer({ namespace: "default" }, { host: "127.0.0.1", port: 0 });
const chat = client.conversation("agent", "c");

const list = (count, item = "{}") => `[${`${item},`.repeat(count - 1)}${item}]`;
const fields = (count, value = "0") => Array.from({ length: count }, (_, n) => `"${n.toString(36)}_":${value}`).join();
const DEEP = `${"[".repeat(100_000)}${"]".repeat(100_000)}`;
const deep = () => JSON.parse(DEEP);
const cyclic = () => {
  const value = {};
  return Object.assign(value, { self: value });
};
/** Small in memory, and 2^60 values as JSON. */
const shared = () => Array.from({ length: 60 }).reduce((inner) => [inner, inner], []);

const refusalIn = async (response) => `${response.status} ${(await response.text()).slice(0, 300)}`;
const init = (body) => ({ method: "POST", headers: { "content-type": "application/json", host: "localhost" }, body });
const post = (path) => (body) =>
  gateway.fetch(new Request(`http://localhost${path}`, init(body)), { remoteAddress: "127.0.0.1" }).then(refusalIn);
const [send, cancel, retry] = ["messages", "cancel", "retry"].map((name) =>
  post(`/agents/agent/conversations/c/${name}`),
);
const answer = post("/agents/agent/conversations/c/requests/req_1");
const agUi = post("/agents/agent/ag-ui");
const run = (rest) => `{"threadId":"t","runId":"r",${rest}}`;
const decode = (body) => fetch(`${codec.url}/decode`, init(body)).then(refusalIn);
const withClaims = (value) => client.conversation("agent", "c", { actor: { id: "u", claims: { value } } });
const schedule = (own) => client.schedules.set("s", { agent: "agent", cron: "0 7 * * *", message: "Hi", ...own });

const [TOO_DEEP, TOO_MANY] = ["more than 100 levels", "more than 100000 values"];
/** Each has a name, what its refusal must say, where it goes, and how it is made. */
const FLOODS = [
  ["300,000 attachments", TOO_MANY, send, () => `{"text":"","attachments":${list(300_000)}}`],
  ["49,000 attachments", "at most 100 items", send, () => `{"text":"","attachments":${list(49_000)}}`],
  ["90,000 unknown fields", "more than 25000 fields", cancel, () => `{${fields(90_000)}}`],
  ["25,000 unknown fields", "Unrecognized key", cancel, () => `{${fields(25_000)}}`],
  ["a deep retry", TOO_DEEP, retry, () => `{"messageId":${DEEP}}`],
  ["a deep result", TOO_DEEP, answer, () => `{"verdict":"resolved","result":${DEEP}}`],
  ["a long result", "the limit is 160 KB", (result) => chat.resolve("req_1", result), () => Array(99_000).fill(null)],
  ["300,000 AG-UI messages", TOO_MANY, agUi, () => run(`"messages":${list(300_000)}`)],
  ["10,000 bad AG-UI messages", "messages.0.id", agUi, () => run(`"messages":${list(10_000)}`)],
  ["49,000 AG-UI answers", "at most 128 items", agUi, () => run(`"messages":[],"resume":${list(49_000)}`)],
  [
    "49,000 AG-UI parts",
    "at most 10000 items",
    agUi,
    () => run(`"messages":[{"id":"m","role":"user","content":${list(49_000)}}]`),
  ],
  ["a million payloads", TOO_MANY, decode, () => `{"payloads":${list(1_000_000)}}`],
  ["a payload with 25,000 fields", "400", decode, () => `{"payloads":[{"metadata":{${fields(25_000)}}}]}`],
  ["a deep payload", TOO_DEEP, decode, () => `{"payloads":[{"externalPayloads":${DEEP}}]}`],
  [
    "a client's attachments",
    TOO_MANY,
    (attachments) => chat.send("Hi", { attachments }),
    () => Array(300_000).fill({}),
  ],
  ["100 MB of text", "the limit is 256 KB", chat.send, () => "x".repeat(100_000_000)],
  ["deep claims", TOO_DEEP, withClaims, deep],
  ["cyclic claims", "contains itself", withClaims, cyclic],
  ["claims that share their parts", TOO_MANY, withClaims, shared],
  ["90,000 claims that are not JSON", "expected JSON", withClaims, () => Array(90_000).fill(Number.NaN)],
  ["a deep input", TOO_DEEP, (input) => chat.approve("req_1", { by: "ann", input }), deep],
  ["a cyclic result", "contains itself", (result) => chat.resolve("req_1", result), cyclic],
  ["a result of 100 MB", "4 MB of text", (result) => chat.resolve("req_1", result), () => "x".repeat(100_000_000)],
  ["a deep call id", "not a call's id", chat.cancelCall, deep],
  ["a deep workflow id", "not a workflow id", client.conversationOf, deep],
  ["a schedule's deep claims", TOO_DEEP, (value) => schedule({ actor: { id: "u", claims: { value } } }), deep],
  ["a schedule's message of 100 MB", "4 MB of text", (message) => schedule({ message }), () => "x".repeat(100_000_000)],
];

// The first request of each kind loads code, which is no part of a refusal's time.
await Promise.all([send("{}"), decode("{}")]);
const results = [];
for (const [name, expected, give, make] of FLOODS) {
  const input = make();
  const start = performance.now();
  const said = await (async () => give(input))().catch((error) => `${error.name}: ${error.message}`);
  results.push({ name, expected, said: String(said), ms: performance.now() - start });
}
console.log(JSON.stringify(results));
await Promise.all([client.close(), codec.close()]);
