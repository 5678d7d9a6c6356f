import { createInterface } from "node:readline";
import { PassThrough } from "node:stream";
import { isLive, paint, plain, print, type Style } from "../output/terminal.ts";

const SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏";
const FRAME_MS = 100;

/**
 * Lines that stay, and below them either a draft (text that is still streaming, and may be withdrawn) or status
 * lines that redraw. Without a terminal nothing can be taken back, so only the lines that stay are written.
 */
export class Screen {
  readonly #live = isLive(process.stdout);
  #draft = "";
  #status: string[] = [];
  #drawnRows = 0;
  #timer: NodeJS.Timeout | undefined;

  line(text = "", style?: Style): void {
    this.#erase();
    this.withdraw();
    print(text, style);
    this.#draw();
  }

  stream(text: string): void {
    if (!this.#live) return;
    this.#erase();
    const safe = this.#draft ? plain(text) : plain(text).trimStart();
    this.#draft += safe;
    process.stdout.write(safe);
  }

  /** Replaces the draft with the text that was recorded, which is nearly always the same. */
  commit(text: string): void {
    const final = plain(text).trim();
    if (this.#draft && this.#draft.trimEnd() === final) {
      if (!this.#draft.endsWith("\n")) process.stdout.write("\n");
      this.#draft = "";
    } else if (final) this.line(final);
    else this.withdraw();
  }

  withdraw(): void {
    if (!this.#draft) return;
    const rows = rowsBelowStart(this.#draft);
    this.#draft = "";
    // What has scrolled off the top cannot be erased.
    if (rows >= process.stdout.rows) print("\n(The text above was withdrawn.)", "yellow");
    else process.stdout.write(`\r${up(rows)}\x1b[J`);
  }

  status(lines: string[]): void {
    if (!this.#live) return;
    this.#status = lines;
    clearInterval(this.#timer);
    if (lines.length > 0) this.#timer = setInterval(() => this.#draw(), FRAME_MS).unref();
    this.#draw();
  }

  #draw(): void {
    this.#erase();
    if (this.#draft || this.#status.length === 0) return;
    const frame = SPINNER[Math.floor(Date.now() / FRAME_MS) % SPINNER.length];
    const lines = this.#status.slice(0, Math.max(1, process.stdout.rows - 2));
    const text = lines.map((line) => `${paint(`${frame} ${line.replace(/\s+/g, " ")}`, "dim")}\n`).join("");
    // With wrapping off, each line takes exactly one row.
    process.stdout.write(`\x1b[?7l${text}\x1b[?7h`);
    this.#drawnRows = lines.length;
  }

  #erase(): void {
    if (this.#drawnRows > 0) process.stdout.write(`\r${up(this.#drawnRows)}\x1b[J`);
    this.#drawnRows = 0;
  }
}

function up(rows: number): string {
  return rows > 0 ? `\x1b[${rows}A` : "";
}

/** readline knows how wide each character is, and where a terminal wraps. */
function rowsBelowStart(text: string): number {
  const output = Object.assign(new PassThrough(), { columns: process.stdout.columns });
  const ruler = createInterface({ input: new PassThrough(), output, terminal: true, prompt: text });
  const { rows, cols } = ruler.getCursorPos();
  ruler.close();
  // A terminal keeps its cursor on a row that is exactly full, where readline has moved on.
  return cols === 0 && !text.endsWith("\n") ? rows - 1 : rows;
}
