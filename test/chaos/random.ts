import { createHash } from "node:crypto";

export type Random = ReturnType<typeof randomOf>;

/** A stream for each name, so that what one user or fault draws does not depend on when the others drew. */
export function randomOf(seed: number, name: string) {
  let drawn = 0;
  const next = () => createHash("sha256").update(`${seed}/${name}/${drawn++}`).digest().readUInt32BE() / 2 ** 32;
  const below = (limit: number) => Math.floor(next() * limit);
  return {
    below,
    chance: (share: number) => next() < share,
    pick: <T>(items: readonly T[]) => items[below(items.length)]!,
    shuffle: <T>(items: readonly T[]) =>
      items
        .map((item) => ({ item, rank: next() }))
        .sort((a, b) => a.rank - b.rank)
        .map(({ item }) => item),
  };
}
