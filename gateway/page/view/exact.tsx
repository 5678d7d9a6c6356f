import type { ComponentChildren } from "preact";
import type { Json } from "../../../core/base/json.ts";

/** Characters that are invisible, look like a space, or reorder their neighbours. */
const HIDDEN = /(?![ \n])[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800\ufffc]/u;
const RIGHT_TO_LEFT = /(?=[\p{L}\p{M}])[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]/u;
const PIECES = new RegExp(`(${HIDDEN.source})|((?:${RIGHT_TO_LEFT.source})(?: *${RIGHT_TO_LEFT.source})*)`, "gu");

/** A call's arguments in full, each as JSON, so that `100` and `"100"` differ. */
export function Arguments({ input }: { input: Json }): ComponentChildren {
  const isObject = typeof input === "object" && input !== null && !Array.isArray(input);
  const rows = isObject ? Object.entries(input) : [];
  return (
    <>
      {rows.length === 0 ? (
        <p class="arguments">
          <Exact text={JSON.stringify(input, null, 2)} />
        </p>
      ) : (
        <dl class="arguments">
          {rows.map(([name, value]) => (
            <div key={name}>
              <dt>
                <Exact text={/^[\w.-]+$/.test(name) ? name : JSON.stringify(name)} />
              </dt>
              <dd>
                <Exact text={JSON.stringify(value, null, 2)} />
              </dd>
            </div>
          ))}
        </dl>
      )}
      {HIDDEN.test(JSON.stringify(input)) && (
        <p class="caution">The marked codes stand for characters that are invisible or change the order of text.</p>
      )}
    </>
  );
}

/**
 * Text with nothing hidden and nothing moved. Its style forces left to right, and only runs of Hebrew or Arabic
 * words are let out of that, so that they cannot swap the numbers beside them.
 */
export function Exact({ text }: { text: string }): ComponentChildren {
  const pieces = text.split(PIECES).map((piece, index) => {
    if (!piece || index % 3 === 0) return piece;
    return index % 3 === 1 ? <mark key={index}>{escaped(piece)}</mark> : <bdi key={index}>{piece}</bdi>;
  });
  return <code class="exact">{pieces}</code>;
}

function escaped(character: string): string {
  return character.replace(/[\s\S]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
}
