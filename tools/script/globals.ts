/** The global function through which a script's calls pass their results, so that no rejected promise goes unseen. */
export const WATCH = "__watch";

/**
 * Runs inside the sandbox before the script, and gives it `tools`, `console`, a clock that stands still and seeded
 * random numbers. Only strings and numbers cross to the host, through `send` and `print`.
 */
export const SET_UP = `(send, print, start) => {
  const { parse, stringify } = JSON;
  const Failure = Error;
  const { now, seed, names } = parse(start);
  const plain = (_, value) => {
    // JSON would make null of NaN, which a tool may take for an argument that was left out.
    if (typeof value === "bigint" || (typeof value === "number" && !Number.isFinite(value))) return String(value);
    if (value instanceof Map) return Object.fromEntries(value);
    if (value instanceof Set) return [...value];
    if (value instanceof Promise) return "[a promise that was not awaited]";
    return value instanceof Error ? { ...value, name: value.name, message: value.message } : value;
  };
  const show = (value) => (typeof value === "string" ? value : (stringify(value, plain) ?? String(value)));

  const open = new Map();
  const call = (tool, input = {}) => {
    // It is made now, so that its stack has the line of the call.
    const error = new Failure();
    const json = stringify(input, plain) ?? "null";
    return new Promise((resolve, reject) => open.set(send(tool, json, String(error.stack)), { resolve, reject, error }));
  };
  const caller = (tool) => (input) => call(tool, input);
  globalThis.tools = new Proxy(Object.fromEntries(names.map((name) => [name, caller(name)])), {
    get: (_, tool) => (typeof tool === "symbol" || tool === "then" || tool === "toJSON" ? undefined : caller(tool)),
  });

  const log = (...values) => void print(values.map(show).join(" ").slice(0, 65536));
  globalThis.console = { log, info: log, debug: log, warn: log, error: log, table: log, dir: log };
  globalThis.structuredClone = (value) => parse(stringify(value) ?? "null");

  const Clock = Date;
  Clock.now = () => now;
  globalThis.Date = Clock.prototype.constructor = new Proxy(Clock, {
    apply: () => new Clock(now).toString(),
    construct: (_, given, target) => Reflect.construct(Clock, given.length > 0 ? given : [now], target),
  });
  for (const name of ["performance", "WeakRef", "FinalizationRegistry"]) delete globalThis[name];

  // The generator is sfc32.
  let [a, b, c, d] = seed.match(/.{8}/g).map((digits) => parseInt(digits, 16));
  const next = () => {
    const sum = (a + b + d++) | 0;
    [a, b, c] = [b ^ (b >>> 9), (c + (c << 3)) | 0, (((c << 21) | (c >>> 11)) + sum) | 0];
    return sum >>> 0;
  };
  Math.random = () => (next() * 2 ** 21 + (next() >>> 11)) / 2 ** 53;

  // QuickJS does not report unhandled rejections. But await, then and Promise.all each read a promise's constructor.
  const [Native, { then }] = [Promise, Promise.prototype];
  const [handled, watched, rejected] = [new WeakSet(), new WeakSet(), new Map()];
  Object.defineProperty(Native.prototype, "constructor", {
    get() {
      handled.add(this);
      rejected.delete(this);
      return Native;
    },
  });
  const watch = (value) => {
    if (typeof value !== "object") return value;
    if (Array.isArray(value) && value[0] instanceof Native) for (const each of value) watch(each);
    if (!(value instanceof Native) || handled.has(value) || watched.has(value)) return value;
    watched.add(value);
    then.call(value, undefined, (thrown) => void (handled.has(value) || rejected.set(value, thrown)));
    handled.delete(value);
    return value;
  };
  Object.defineProperty(globalThis, "${WATCH}", { value: watch });
  for (const { prototype } of [Array, Map, Set]) {
    const { forEach } = prototype;
    prototype.forEach = function (visit, self) {
      forEach.call(this, (value, key, all) => watch(visit.call(self, value, key, all)));
    };
  }

  const describe = (thrown) =>
    (thrown instanceof Error ? [String(thrown), String(thrown.stack)] : ["It threw " + show(thrown), ""])
      .map((text) => text.slice(0, 4000));

  return {
    async run(body) {
      const value = await body();
      return stringify(typeof value === "function" ? await value(tools) : value, plain);
    },
    settle(index, isOk, json) {
      const { resolve, reject, error } = open.get(index);
      open.delete(index);
      if (isOk) resolve(parse(json));
      else reject(Object.assign(error, parse(json)));
    },
    stack: () => String(new Failure().stack),
    describe: (thrown) => stringify(describe(thrown)),
    unhandled: () => stringify([rejected.size, ...describe(rejected.values().next().value)]),
  };
}`;
