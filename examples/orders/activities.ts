// The shop's own activities. They have no Outlast in them.
const STOCK: Record<string, number> = { "blue mug": 0, "green mug": 12 };

export async function countStock({ item }: { item: string }): Promise<number> {
  return STOCK[item] ?? 0;
}

export async function ship(order: string, item: string): Promise<string> {
  return `${order} is shipped with a ${item}.`;
}

export async function issueVoucher(
  { cents }: { cents: number },
  { actor, idempotencyKey }: { actor: { id: string }; idempotencyKey: string },
): Promise<{ code: string; owner: string; cents: number }> {
  return { code: idempotencyKey.slice(0, 8), owner: actor.id, cents };
}
