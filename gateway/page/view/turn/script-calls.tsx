import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { isJsonObject } from "../../../../core/base/json.ts";
import type { Call } from "../../state/call.ts";
import { Icon } from "../icon.tsx";
import type { Decide } from "../request/parts.tsx";
import { CallCard } from "./call-card.tsx";

const SHOWN_AT_FIRST = 5;

interface Props {
  script: Call;
  calls: Call[];
  decide: Decide | undefined;
}

/** A script's code and its calls, under its card. Of many, it shows the first few and any that need the reader's eye. */
export function ScriptCalls({ script: { input }, calls, decide }: Props): ComponentChildren {
  const [showsAll, setShowsAll] = useState(false);
  const needsEye = (call: Call): boolean => call.requests.length > 0 || call.status === "unknown";
  const few = calls.filter((call, index) => index < SHOWN_AT_FIRST || needsEye(call));
  if (calls.length === 0) return null;
  const code = isJsonObject(input) ? input.code : undefined;
  return (
    <div class="script-calls">
      {typeof code === "string" && (
        <details class="reasoning">
          <summary>
            Script <Icon name="chevron" />
          </summary>
          <pre>{code}</pre>
        </details>
      )}
      <ul aria-label="The script's calls">
        {(showsAll ? calls : few).map((call) => (
          <li key={call.id}>
            <CallCard call={call} decide={decide} />
          </li>
        ))}
      </ul>
      {few.length < calls.length && (
        <button type="button" class="text-button" aria-expanded={showsAll} onClick={() => setShowsAll(!showsAll)}>
          {showsAll ? "Show fewer calls" : `Show all ${calls.length} calls`}
        </button>
      )}
    </div>
  );
}
