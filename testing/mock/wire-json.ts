import { randomUUID } from "node:crypto";

class Written {
  readonly json: string;

  constructor(json: string) {
    this.json = json;
  }
}

/** Stands for JSON that goes on the wire as it is, long numbers included. Text that is not JSON goes as a string. */
export function asWritten(text: string): unknown {
  try {
    JSON.parse(text);
    // An event is one line, and a line break in JSON can only be white space.
    return new Written(text.replace(/[\r\n]/g, " "));
  } catch {
    return text;
  }
}

/** `JSON.stringify`, with what `asWritten` gave in its place. Node.js 20 has no `JSON.rawJSON`. */
export function wireJson(value: unknown): string {
  const [mark, written] = [randomUUID(), [] as string[]];
  const json = JSON.stringify(value, (_key, item: unknown) => {
    if (!(item instanceof Written)) return item;
    written.push(item.json);
    return mark;
  });
  return json.replaceAll(`"${mark}"`, () => written.shift() as string);
}
