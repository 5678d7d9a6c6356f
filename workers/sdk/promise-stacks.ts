// Reaches into the SDK to stop it from reading `new Error().stack` at every promise of a workflow. It does that for its
// __stack_trace query, and it takes two fifths of the workflow's CPU time. Only that exact call loses its stack.
// Checked against the SDK by test/deploy/sdk.test.ts.

const PATCH = `globalThis.Error = new Proxy(Error, {
  construct: (target, args, made) => (args.length === 0 && made === Error ? {} : Reflect.construct(target, args, made)),
});`;
const SOURCE_MAP = /^\/\/# sourceMappingURL=data:/m;

/** For the build. The patch goes last in the bundle's code, where it runs before the SDK freezes the globals. */
export function withoutPromiseStacks(bundle: string): string {
  return bundle.replace(SOURCE_MAP, `${PATCH}\n$&`);
}
