import * as workflow from "@temporalio/workflow";

type Activities = { echo(text: string): Promise<string> };
const { echo } = workflow.proxyActivities<Activities>({ startToCloseTimeout: "30s" });
const local = workflow.proxyLocalActivities<Activities>({ startToCloseTimeout: "30s" });

/** Sends a payload down every path. Each path adds its name, so that each stores a blob of its own. */
export async function relay(carried?: string): Promise<string> {
  let text = carried;
  let ended = false;
  workflow.setHandler(workflow.defineUpdate<void, [string]>("send"), (sent) => {
    text = sent;
  });
  workflow.setHandler(workflow.defineQuery("read"), () => carried && `${carried}>query`);
  workflow.setHandler(workflow.defineSignal<[string]>("end"), (sent) => {
    [text, ended] = [sent, true];
  });
  if (carried) {
    await workflow.condition(() => ended);
    return `${text}>result`;
  }
  await workflow.condition(() => text !== undefined);
  const echoed = await local.echo(await echo(`${text}>input`));
  return workflow.continueAsNew<typeof relay>(`${echoed}>rollover`);
}
