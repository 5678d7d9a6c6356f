/** npm passes on a Ctrl-C that the terminal has already delivered, so two that close together are one. */
const ECHO_MS = 300;

export function onCtrlC(listener: () => void): void {
  let last = 0;
  process.on("SIGINT", () => {
    if (Date.now() - last <= ECHO_MS) return;
    last = Date.now();
    listener();
  });
}

/** Resolves at the first request to stop. Only a later Ctrl-C insists, since supervisors may repeat a SIGTERM. */
export function stopRequested(onInsist: () => void): Promise<void> {
  return new Promise((resolve) => {
    let asked = false;
    const stop = (): void => {
      asked = true;
      resolve();
    };
    onCtrlC(() => (asked ? onInsist() : stop()));
    process.on("SIGTERM", stop).on("SIGHUP", stop);
  });
}
