/** Like a spread, but an override that is undefined leaves the default in place. */
export function withOverrides<T extends object>(defaults: T, overrides: Partial<T> = {}): T {
  return { ...defaults, ...Object.fromEntries(Object.entries(overrides).filter(([, value]) => value !== undefined)) };
}
