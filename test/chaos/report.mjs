/** Tells the ledger that a call has got to a point, where a fault may be waiting for it. False if it is voided. */
export async function report(point, call) {
  const response = await fetch(process.env.LEDGER_URL, { method: "POST", body: JSON.stringify({ point, ...call }) });
  return response.json();
}
