/** Maps `items` in order, `width` at a time. After a failure it starts no more, and rejects once the rest have ended. */
export async function inParallel<Item, Result>(
  items: Iterable<Item>,
  width: number,
  map: (item: Item) => Promise<Result>,
): Promise<Result[]> {
  const results: Result[] = [];
  const failures: unknown[] = [];
  const queue = items[Symbol.iterator]();
  let taken = 0;
  const lane = async (): Promise<void> => {
    for (let next = queue.next(); !next.done && failures.length === 0; next = queue.next()) {
      const index = taken++;
      results[index] = await map(next.value);
    }
  };
  await Promise.all(Array.from({ length: width }, () => lane().catch((error: unknown) => failures.push(error))));
  if (failures.length > 0) throw failures[0];
  return results;
}
