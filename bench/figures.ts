export interface Figure {
  name: string;
  value: number;
  unit: string;
  /** The target, if there is one. */
  atMost?: number;
}

export function quantile(values: readonly number[], share: number): number {
  return values.toSorted((a, b) => a - b)[Math.min(values.length - 1, Math.floor(values.length * share))] ?? Number.NaN;
}

export function median(values: readonly number[]): number {
  return quantile(values, 0.5);
}

export function isMiss({ value, atMost }: Figure): boolean {
  return atMost !== undefined && !(value <= atMost);
}

export function lineOf(figure: Figure): string {
  const { name, value, unit, atMost } = figure;
  const target = atMost === undefined ? "" : `at most ${atMost}: ${isMiss(figure) ? "MISSED" : "met"}`;
  return `  ${name.padEnd(56)} ${`${Number(value.toPrecision(3))} ${unit}`.padEnd(10)} ${target}`.trimEnd();
}
