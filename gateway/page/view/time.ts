export function timeOf(iso: string, timeStyle: "short" | "long"): string {
  return new Date(iso).toLocaleString("en", { dateStyle: "medium", timeStyle });
}
