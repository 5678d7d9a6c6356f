import { activator } from "./activator.ts";

/**
 * All runs on a worker share one copy of these modules. This gives each run a value of its own, for code that cannot
 * be handed the conversation, such as an interceptor. A rollover begins again from `initial`.
 */
export function perRun<Value extends object>(initial: () => Value): () => Value {
  const values = new WeakMap<object, Value>();
  return () => {
    const run = activator();
    if (!values.has(run)) values.set(run, initial());
    return values.get(run) as Value;
  };
}
