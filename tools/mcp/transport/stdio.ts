import type { ChildProcessWithoutNullStreams } from "node:child_process";
import { type JSONRPCMessage, parseJSONRPCMessage } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { clip } from "../../../core/base/text.ts";
import type { McpStdioServer } from "../../../core/define/mcp.ts";
import { readMessages, withNumbers } from "./messages.ts";
import { proxyVariables } from "./proxy.ts";
import { withoutSecrets } from "./secrets.ts";
import { secretsOf } from "./settings-secrets.ts";

const KEPT_CHARACTERS = 16 * 1024;
const LAST_LINES = 5;
const LONGEST_LINE = 10 * 1024 * 1024;

/**
 * The SDK's transport starts and ends the child, and this reads and writes its lines, since the SDK would round their
 * numbers. What the child writes to stderr is kept from the terminal, and reported if it exits by itself.
 */
export class StdioTransport extends StdioClientTransport {
  #stderr = "";
  #line = "";
  #ending: Promise<void> | undefined;

  constructor(server: McpStdioServer, onExit: (stderrTail: string) => void) {
    const { command, args = [], env, cwd } = server;
    super({ command, args: [...args], env: { ...proxyVariables(), ...env }, cwd, stderr: "pipe" });
    this.stderr?.on("data", (chunk: Buffer) => {
      this.#stderr = (this.#stderr + chunk.toString()).slice(-KEPT_CHARACTERS);
    });
    // The SDK's client keeps this handler, and adds its own.
    this.onclose = () => {
      const lines = withoutSecrets(this.#stderr, secretsOf(server)).split("\n");
      const telling = lines.filter((line) => line.trim() && !/^\s+at\s/.test(line));
      if (!this.#ending) onExit(clip(telling.slice(-LAST_LINES).join(" | "), 1000));
    };
  }

  override async start(): Promise<void> {
    const started = super.start();
    this.#child()
      ?.stdout?.removeAllListeners("data")
      .setEncoding("utf8")
      .on("data", (text: string) => this.#read(text));
    await started;
  }

  override async send(message: JSONRPCMessage): Promise<void> {
    const child = this.#child();
    if (!child) throw new Error("Its program is not running.");
    await new Promise((written) => child.stdin.write(`${withNumbers(JSON.stringify(message))}\n`, written));
  }

  /** The SDK also closes it, without waiting, so everyone must wait for the same end. */
  override close(): Promise<void> {
    this.#ending ??= super.close();
    return this.#ending;
  }

  end(): Promise<void> {
    return this.close();
  }

  /** Reads the SDK's private `_process`, the only way to the raw lines. test/mcp/stdio.test.ts fails if it moves. */
  #child(): ChildProcessWithoutNullStreams | undefined {
    return (this as unknown as { _process?: ChildProcessWithoutNullStreams })._process;
  }

  #read(text: string): void {
    const lines = text.split("\n");
    lines[0] = this.#line + lines[0];
    this.#line = lines.pop() as string;
    for (const message of lines.flatMap(readMessages)) {
      try {
        this.onmessage?.(parseJSONRPCMessage(message));
      } catch (error) {
        this.onerror?.(error as Error);
      }
    }
    if (this.#line.length <= LONGEST_LINE) return;
    this.#line = "";
    this.close().catch(() => {});
  }
}
