import type { Generate } from "../../core/define/model.ts";
import { type Adapter, senderOf, type ToolMode } from "./adapter.ts";
import { FallbackCache } from "./cache.ts";
import type { Fallback } from "./fallbacks.ts";
import { recover } from "./recovery.ts";
import { Requests } from "./requests.ts";

/**
 * No table knows every model, and what one refuses would fail each later request as well. So a refused request is sent
 * again in plainer forms. What works is remembered, and reported as a warning. The guardrail goes with every request,
 * and replies are checked against the prompt as it was asked, so no fallback weakens a check.
 */
export function withFallbacks<Profile extends object>(
  adapter: Adapter<Profile>,
  label: string,
  tools: ToolMode,
): Generate {
  const sender = senderOf(adapter, tools);
  const cache = new FallbackCache(label);
  return async (original, context) => {
    const { prompt, plan: recalled } = cache.recall(original);
    const requests = new Requests(sender, context);
    const known = recalled.filter((fallback) => sender.allows(fallback));
    const first = await requests.ask(prompt, known);
    const { plan, generation } = "generation" in first ? first : await recover(requests, prompt, first);
    if (plan.length === 0) return generation;

    const learnt = plan.filter((fallback) => !known.includes(fallback));
    const fallbacks = cache.learn(prompt, learnt);
    const without = (fallback: Fallback): Fallback[] => plan.filter((other) => other !== fallback);
    const hadEffect = (fallback: Fallback): boolean =>
      sender.fingerprint(prompt, plan) !== sender.fingerprint(prompt, without(fallback));
    const warnings = plan
      .filter((fallback) => learnt.includes(fallback) || (fallback.alwaysWarns && hadEffect(fallback)))
      .map(({ does, said }) => `${label} refused a request, so ${does}.${said ? ` ${said}` : ""}`);
    return {
      ...generation,
      ...(fallbacks.length > 0 && { fallbacks }),
      ...(warnings.length > 0 && { warnings: [...warnings, ...(generation.warnings ?? [])] }),
    };
  };
}
