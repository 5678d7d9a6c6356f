import { EventEmitter, once } from "node:events";
import { createInterface, type Interface } from "node:readline";
import { Writable } from "node:stream";
import { setTimeout as delay } from "node:timers/promises";
import { isLive, paint, print } from "../output/terminal.ts";
import { onCtrlC } from "../process.ts";

export const PROMPT = "> ";
/** Lines this close together were pasted, and make one message. */
const PASTE_MS = 20;

/** The user's lines, from a terminal or a pipe. What is typed during a turn is kept, unseen, for the next prompt. */
export class Keyboard {
  readonly interactive = process.stdin.isTTY === true && isLive(process.stdout);
  /** Called on Ctrl-C. */
  onInterrupt: () => void = () => this.close();
  readonly #reader: Interface;
  readonly #changes = new EventEmitter();
  #lines: string[] = [];
  #echo = false;
  #closed = false;

  constructor() {
    const output = new Writable({
      write: (chunk, _, done) => {
        if (this.#echo) process.stdout.write(chunk);
        done();
      },
    });
    Object.defineProperty(output, "columns", { get: () => process.stdout.columns });
    this.#reader = createInterface({ input: process.stdin, output, terminal: this.interactive, crlfDelay: Infinity });
    this.#reader.on("line", (line) => this.#changes.emit("change", this.#lines.push(line)));
    this.#reader.on("close", () => {
      this.#closed = true;
      this.#changes.emit("change");
    });
    this.#reader.on("SIGINT", () => this.onInterrupt());
    onCtrlC(() => this.onInterrupt());
  }

  /** Undefined once input has ended, or `signal` aborts. */
  async message(signal?: AbortSignal): Promise<string | undefined> {
    const unseen = !this.interactive || this.#lines.length > 0;
    await this.#waitForLine(PROMPT, signal);
    if (this.#lines.length === 0) return undefined;
    const text = this.#lines.splice(0, this.interactive ? Infinity : 1).join("\n");
    if (unseen && text.trim()) print(PROMPT + text, "bold");
    return text;
  }

  /**
   * A line that fits `pattern`, or undefined if none comes. In a terminal, only what is typed after the question
   * counts. In a pipe it is the next line, and one that does not fit stays a message.
   */
  async reply(question: string, pattern: RegExp, signal: AbortSignal): Promise<string | undefined> {
    if (!this.interactive) {
      await this.#waitForLine(question, signal);
      return !signal.aborted && pattern.test(this.#lines[0]?.trim() ?? "") ? this.#lines.shift()?.trim() : undefined;
    }
    const [typedAhead, unfinished] = [this.#lines.splice(0), this.#takeUnfinished()];
    let answer: string | undefined;
    while (answer === undefined && !signal.aborted && !this.#closed) {
      await this.#waitForLine(question, signal);
      const line = this.#lines.splice(0).join("\n").trim();
      if (pattern.test(line)) answer = line;
    }
    this.#lines = typedAhead;
    this.#takeUnfinished();
    if (!this.#closed) this.#reader.write(unfinished);
    return answer;
  }

  /** Ctrl-C at the prompt clears what was typed or, if nothing was, ends the input. */
  clearOrClose(): void {
    if (!this.#takeUnfinished()) this.close();
  }

  close(): void {
    this.#lines = [];
    this.#reader.close();
  }

  async #waitForLine(prompt: string, signal?: AbortSignal): Promise<void> {
    if (this.#lines.length > 0 || this.#closed) return;
    this.#echo = this.interactive;
    this.#reader.setPrompt(paint(prompt, "bold"));
    this.#reader.prompt(true);
    await once(this.#changes, "change", { signal }).catch(() => {});
    if (!this.interactive) return;
    await delay(PASTE_MS);
    this.#echo = false;
    if (this.#lines.length === 0) print();
  }

  #takeUnfinished(): string {
    if (!this.interactive || this.#closed) return "";
    const { line } = this.#reader;
    this.#reader.write(null, { ctrl: true, name: "e" });
    this.#reader.write(null, { ctrl: true, name: "u" });
    return line;
  }
}
