import { execFile } from "node:child_process";
import { once } from "node:events";
import net from "node:net";
import { promisify } from "node:util";
import { describe, expect, onTestFinished, test } from "vitest";
import { bedrock } from "../../core/define/bedrock.ts";
import {
  ask,
  CLAUDE,
  deferred,
  failure,
  LLAMA,
  NOVA,
  onBedrock,
  PATIENT,
  startHttp2,
  startMock,
  textOf,
  tool,
} from "./support.ts";

/** Stands between the provider and the mock, to count connections and to silence them. */
async function relayTo(url: string) {
  const links: net.Socket[][] = [];
  const server = net.createServer({ noDelay: true }, (client) => {
    const upstream = net.connect({ host: "127.0.0.1", port: Number(new URL(url).port), noDelay: true });
    links.push([client, upstream]);
    for (const socket of [client, upstream]) socket.on("error", () => {});
    client.pipe(upstream).pipe(client);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    for (const socket of links.flat()) socket.destroy();
    server.close();
  });
  const silence = (): void => {
    for (const socket of links.flat()) socket.unpipe();
  };
  return { endpoint: `http://127.0.0.1:${(server.address() as net.AddressInfo).port}`, links, silence };
}

describe("connections", () => {
  test("are shared by requests and by models", async () => {
    const { endpoint, links } = await relayTo((await startMock(() => "Hi")).url);
    const models = [bedrock(CLAUDE, { endpoint }), bedrock(NOVA, { endpoint })];
    await Promise.all(Array.from({ length: 20 }, (_, n) => ask(models[n % 2]!)));
    await ask(models[0]!);
    expect(links).toHaveLength(1);
  });

  test("carry on when a stream beside is aborted", async () => {
    const [started, gate] = [deferred(), deferred()];
    async function* slowly() {
      await gate.promise;
      yield " morning";
    }
    const { model } = await onBedrock([
      { text: "Good", stream: slowly() },
      { text: "Bad", fault: "stall" },
    ]);
    const survivor = ask(model, {}, { onText: () => started.resolve() });
    await started.promise;
    const control = new AbortController();
    await expect(ask(model, {}, { signal: control.signal, onText: () => control.abort() })).rejects.toThrow("abort");
    gate.resolve();
    expect(textOf(await survivor)).toBe("Good morning");
  });

  test.each([0, 1])("are replaced once they have gone silent, with %d other streams open", async (others) => {
    const mock = await startMock((request) => (request.system ? "Hi" : { fault: "stall" }));
    const { endpoint, links, silence } = await relayTo(mock.url);
    const model = bedrock(CLAUDE, { endpoint });
    await ask(model);
    if (others) ask(model, { system: "" }).catch(() => {});
    await expect.poll(() => mock.requests.length, PATIENT).toBe(1 + others);

    silence();
    const control = new AbortController();
    links[0]![0]!.once("data", () => control.abort()).resume();
    await expect(ask(model, {}, { signal: control.signal })).rejects.toThrow("abort");
    expect(textOf(await ask(model))).toBe("Hi");
    expect(links).toHaveLength(2);
  });

  test("keep to the server's stream limit by opening more", async () => {
    const body = JSON.stringify({ output: { message: { content: [{ text: "Hi" }] } }, stopReason: "end_turn" });
    const waiting: (() => void)[] = [];
    const { url, sessions } = await startHttp2(
      (_, response) => {
        waiting.push(() => response.end(body));
        if (waiting.length === 1 || waiting.length === 4) for (const answer of waiting.slice(-3)) answer();
      },
      { settings: { maxConcurrentStreams: 2 } },
    );
    const send = () => ask(bedrock(LLAMA, { endpoint: url }), { tools: [tool("a")] });
    await send();
    await Promise.all([send(), send(), send()]);
    expect(sessions).toHaveLength(2);
  });

  test("carry large requests side by side", async () => {
    const { model } = await onBedrock(() => "Read", { server: { record: false } });
    const file = { type: "file", name: "a", mediaType: "application/pdf", data: new Uint8Array(4_000_000) } as const;
    const replies = await Promise.all(
      [1, 2, 3, 4].map(() => ask(model, { messages: [{ role: "user", parts: [file] }] })),
    );
    expect(replies.map((reply) => textOf(reply))).toEqual(["Read", "Read", "Read", "Read"]);
  });
});

describe("credentials", () => {
  const built = (path: string): string => JSON.stringify(new URL(`../../dist/${path}`, import.meta.url).href);
  const script = `
    import { bedrock } from ${built("core/define/bedrock.js")};
    import { openModel } from ${built("models/index.js")};
    const { generate } = await openModel(bedrock("${CLAUDE}", JSON.parse(process.argv[1])));
    const messages = [{ role: "user", parts: [{ type: "text", text: "Hello" }] }];
    const context = { signal: new AbortController().signal, onDelta() {}, onAlive() {} };
    const outcome = generate({ system: "", messages, tools: [], toolChoice: "auto" }, context);
    console.log(await outcome.then(({ parts }) => parts[0].text, (error) => error.kind + " " + error.message));`;

  async function inProcess(env: Record<string, string>, options: object = {}) {
    const mock = await startMock(["Hi"]);
    const { stdout } = await promisify(execFile)(
      process.execPath,
      ["--input-type=module", "-e", script, JSON.stringify(options)],
      {
        timeout: 40_000,
        env: {
          HOME: "/nonexistent",
          AWS_EC2_METADATA_DISABLED: "true",
          AWS_ENDPOINT_URL_BEDROCK_RUNTIME: mock.url,
          ...env,
        },
      },
    );
    return { output: stdout.trim(), authorization: mock.requests[0]?.headers.authorization };
  }

  test("a bearer token is used, and the open connection lets the process exit", async () => {
    const outcome = await inProcess({ AWS_REGION: "us-east-1", AWS_BEARER_TOKEN_BEDROCK: "token" });
    expect(outcome).toEqual({ output: "Hi", authorization: "Bearer token" });
  });

  test("given credentials win over a bearer token", async () => {
    const options = { region: "eu-west-1", credentials: { accessKeyId: "MINE", secretAccessKey: "s" } };
    const { authorization } = await inProcess({ AWS_BEARER_TOKEN_BEDROCK: "token" }, options);
    expect(authorization).toMatch(/Credential=MINE\/\d+\/eu-west-1/);
  });

  test("missing credentials name the fix", async () => {
    expect((await inProcess({ AWS_REGION: "us-east-1" })).output).toMatch(/^auth .*AWS_ACCESS_KEY_ID/);
  });

  test("a missing region names the fix", async () => {
    expect((await inProcess({ AWS_ACCESS_KEY_ID: "a", AWS_SECRET_ACCESS_KEY: "b" })).output).toMatch(
      /^auth .*AWS_REGION/,
    );
  });

  test("a credentials function that fails is named", async () => {
    const { model } = await onBedrock([], { credentials: () => Promise.reject(new Error("vault is sealed")) });
    expect(await failure(ask(model))).toMatchObject({
      kind: "auth",
      message: expect.stringContaining("vault is sealed"),
    });
  });

  test("an abort does not wait for credentials", async () => {
    const control = new AbortController();
    const { model } = await onBedrock([], { credentials: () => new Promise(() => control.abort()) });
    await expect(ask(model, {}, { signal: control.signal })).rejects.toThrow("abort");
  });
});
