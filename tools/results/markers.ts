/** Stands where something was left out. */
export function leftOut(count: number, unit: "item" | "key" | "character"): string {
  return `[${count} ${unit}${count === 1 ? "" : "s"} left out]`;
}

/** The field that says so in an object, under a key that the object does not use. */
export function keysLeftOut(object: object, count: number): [string, string] {
  let key = "…";
  for (let n = 2; Object.hasOwn(object, key); n++) key = `…${n}`;
  return [key, leftOut(count, "key")];
}
