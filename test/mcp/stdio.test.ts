import { expect, onTestFinished, test } from "vitest";
import { resultAsSent } from "../../tools/mcp/transport/messages.ts";
import { StdioTransport } from "../../tools/mcp/transport/stdio.ts";

/** Answers a request with a number that a double cannot hold, and then exits. */
const SERVER = `process.stdin.once("data", () => {
  process.stdout.write('{"jsonrpc":"2.0","id":1,"result":{"n":12345678901234567891}}\\n', () => process.exit());
});`;

// The transport writes to the SDK's private `_process`, and takes the SDK's own listener off that process's stdout.
test("the MCP SDK still lets the stdio transport write and read the child's lines, each only once", async () => {
  const messages: unknown[] = [];
  let onExit = (_stderr: string): void => {};
  const exited = new Promise((resolve) => {
    onExit = resolve;
  });
  const transport = new StdioTransport({ command: process.execPath, args: ["-e", SERVER] }, onExit);
  onTestFinished(() => transport.close());
  transport.onmessage = (message) => messages.push("result" in message ? resultAsSent(message.result) : message);

  await transport.start();
  await transport.send({ jsonrpc: "2.0", id: 1, method: "tools/list" });
  await exited;

  expect(messages).toEqual([{ n: "12345678901234567891" }]);
});
