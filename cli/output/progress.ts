import { isLive } from "./terminal.ts";

const WIDTH = 24;

export interface ProgressBar {
  show(done: number, total: number, text: string): void;
  clear(): void;
}

/** A bar on stderr, drawn only if that is a terminal. */
export function progressBar(): ProgressBar {
  const draw = (line: string): void => {
    const room = (process.stderr.columns || 80) - 1;
    if (isLive(process.stderr)) process.stderr.write(`\r${line.slice(0, room)}\x1b[K`);
  };
  return {
    show(done, total, text) {
      const filled = Math.floor((WIDTH * done) / Math.max(1, total));
      draw(`${"█".repeat(filled)}${"░".repeat(WIDTH - filled)} ${done}/${total} ${text}`);
    },
    clear: () => draw(""),
  };
}
