import { setTimeout as delay } from "node:timers/promises";
import { isJsonObject, type Json } from "../../core/base/json.ts";

/**
 * A JSON Schema's text, without the defaults that differ each time it is written, such as a random id or the time.
 * Those would give each worker a schema of its own, and none would take a call that another had offered.
 */
export async function steadyText(write: () => string | Promise<string>): Promise<string> {
  const text = await write();
  if (!text.includes('"default":')) return text;
  await delay(2);
  const again = await write();
  return text === again ? text : JSON.stringify(withoutVarying(JSON.parse(text), JSON.parse(again)));
}

function withoutVarying(node: Json, other: Json | undefined, holdsNames = false): Json {
  if (Array.isArray(node)) return node.map((item, index) => withoutVarying(item, Object(other)[index]));
  if (!isJsonObject(node) || !isJsonObject(other)) return node;
  const kept = Object.entries(node).filter(
    ([key, value]) => holdsNames || key !== "default" || JSON.stringify(value) === JSON.stringify(other[key]),
  );
  return Object.fromEntries(
    kept.map(([key, value]) => [key, withoutVarying(value, other[key], !holdsNames && key === "properties")]),
  );
}
