/** Why a query fails when its answer would rest on a task that may not have completed. It carries nothing but this. */
export const DOUBT = "The conversation's last workflow task has not completed. Ask again in a moment.";

export function isDoubt(error: unknown): boolean {
  return error instanceof Error && error.message.includes(DOUBT);
}
