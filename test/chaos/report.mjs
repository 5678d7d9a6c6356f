/** A fault may answer a report with the name of one of these, which the tool then has. */
const BUGS = {
  rejection: () => void Promise.reject(new Error("Nobody awaits this.")),
  exception: () =>
    setTimeout(() => {
      throw new Error("Nothing catches this.");
    }),
  // This holds the event loop as a long computation does, and leaves the cores to the other workers.
  block: () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 15_000),
};

/** Tells the ledger that a call has got to a point, where a fault may be waiting for it. False if it is voided. */
export async function report(point, call) {
  const response = await fetch(process.env.LEDGER_URL, { method: "POST", body: JSON.stringify({ point, ...call }) });
  const answer = await response.json();
  BUGS[answer]?.();
  return answer !== false;
}
