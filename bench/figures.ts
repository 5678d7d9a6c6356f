export interface Figure {
  name: string;
  value: number;
  unit: string;
  /** The least and the greatest of the values that it is the median of. */
  range?: [number, number];
  /** Whose figure it is, where several did the same job. */
  contender?: string;
  /** The target, if there is one. */
  atMost?: number;
  atLeast?: number;
}

/** What `--save` writes. */
export interface Results {
  date: string;
  machine: string;
  arguments: string[];
  jobs: Record<string, Figure[]>;
}

export function quantile(values: readonly number[], share: number): number {
  return values.toSorted((a, b) => a - b)[Math.min(values.length - 1, Math.floor(values.length * share))] ?? Number.NaN;
}

export function median(values: readonly number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  return ((sorted[Math.floor(middle)] ?? Number.NaN) + (sorted[Math.ceil(middle)] ?? Number.NaN)) / 2;
}

export function spreadOf(values: readonly number[]): Required<Pick<Figure, "value" | "range">> {
  return { value: median(values), range: [Math.min(...values), Math.max(...values)] };
}

export function isMiss({ value, atMost, atLeast }: Figure): boolean {
  return (atMost !== undefined && !(value <= atMost)) || (atLeast !== undefined && !(value >= atLeast));
}

export function withoutTarget({ atMost: _, atLeast: __, ...figure }: Figure): Figure {
  return figure;
}

export function rounded(value: number): string {
  return value.toLocaleString("en", { maximumSignificantDigits: 3 });
}

export function lineOf(figure: Figure): string {
  const { name, contender, value, unit, range, atMost, atLeast } = figure;
  const label = contender ? `${name}: ${contender}` : name;
  const amount = `${rounded(value)} ${unit}${range && range[0] !== range[1] ? ` (${range.map(rounded).join(" to ")})` : ""}`;
  const bound = atMost === undefined ? atLeast !== undefined && `at least ${atLeast}` : `at most ${atMost}`;
  const target = bound ? `${bound}: ${isMiss(figure) ? "MISSED" : "met"}` : "";
  return `  ${label.padEnd(62)} ${amount.padEnd(26)} ${target}`.trimEnd();
}
