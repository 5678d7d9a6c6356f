import type { Generation } from "../core/model.ts";

type Ending = Pick<Generation, "parts" | "stop">;

/** A last call is flagged even if it parses, because servers close the JSON of a call that they cut. */
export function cutOff(parts: Generation["parts"]): Ending {
  const last = parts.at(-1);
  return { stop: "length", parts: last?.type === "call" ? parts.with(-1, { ...last, cutOff: true }) : parts };
}

/** Nothing else of a blocked reply is kept, least of all its calls. */
export function blocked(explanation = "The provider's content filter stopped the reply."): Ending {
  return { stop: "blocked", parts: [{ type: "text", text: explanation }] };
}
