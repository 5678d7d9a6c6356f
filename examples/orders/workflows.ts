// The shop's own workflow, on the shop's own worker.
import { proxyActivities } from "@temporalio/workflow";
import { AgentFailure, runAgent } from "outlast/workflow";
import type * as activities from "./activities.ts";
import type config from "./outlast.config.ts";

export interface Order {
  id: string;
  customer: string;
  item: string;
}

const { countStock, ship } = proxyActivities<typeof activities>({ startToCloseTimeout: "30s" });

export async function fulfilOrder(order: Order, agentQueue?: string): Promise<string> {
  if ((await countStock({ item: order.item })) > 0) return ship(order.id, order.item);
  try {
    const problem = `Order ${order.id} wants ${order.item}, which is out of stock.`;
    const { output } = await runAgent<typeof config>("exceptions", problem, {
      actor: { id: order.customer },
      taskQueue: agentQueue,
    });
    return output.action === "substitute" ? ship(order.id, output.item) : `${order.id} is on hold: ${output.reason}`;
  } catch (error) {
    if (!(error instanceof AgentFailure)) throw error;
    return `${order.id} is on hold: the agent gave no answer (${error.reason}).`;
  }
}
