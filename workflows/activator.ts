/** The parts of the SDK's internals that have no public counterpart, at the version that the bundle has. */
interface Activator {
  randomnessSeed: unknown;
  checkConditions: boolean;
}

export function activator(): Activator {
  return (globalThis as unknown as { __TEMPORAL_ACTIVATOR__: Activator }).__TEMPORAL_ACTIVATOR__;
}
