import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import type { McpStdioServer } from "../../core/mcp.ts";
import { clip } from "../../core/text.ts";
import { secretsOf, withoutSecrets } from "./secrets.ts";

const KEPT_CHARACTERS = 16 * 1024;
const LAST_LINES = 5;

/** The SDK's transport. What the child writes to stderr is kept from the terminal, and told if it exits unasked. */
export class StdioTransport extends StdioClientTransport {
  #stderr = "";
  #ending: Promise<void> | undefined;

  constructor(server: McpStdioServer, onExit: (lastWords: string) => void) {
    const { command, args = [], env, cwd } = server;
    super({ command, args: [...args], env: { ...env }, cwd, stderr: "pipe" });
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

  /** The SDK also closes it, without waiting, so everyone must wait for the same end. */
  override close(): Promise<void> {
    this.#ending ??= super.close();
    return this.#ending;
  }

  end(): Promise<void> {
    return this.close();
  }
}
