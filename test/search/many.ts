import type { AnyTool } from "../../core/define/tool.ts";

const VERBS = "get list create update delete archive export import approve assign".split(" ");
const THINGS = "invoice order ticket customer contract shipment payment report project meeting".split(" ");
const DEPARTMENTS = `sales legal finance support marketing security research design travel payroll warehouse retail
  catering fleet training facilities press audit hiring partners`.split(/\s+/);

/** Up to 2,000 tools with schemas of a usual size, named like `get_sales_invoice`. Each returns its own name. */
export function manyTools(count: number): Record<string, AnyTool> {
  const all = DEPARTMENTS.flatMap((department) =>
    THINGS.flatMap((thing) => VERBS.map((verb) => ({ verb, thing, department }))),
  );
  const tools = all.slice(0, count).map(({ verb, thing, department }): [string, AnyTool] => {
    const name = `${verb}_${department}_${thing}`;
    const properties = {
      id: { type: "string", description: `The id of the ${thing}, as the ${department} department writes it.` },
      comment: { type: "string", description: `Why you ${verb} it. The owner of the ${thing} can read this.` },
      notify: { type: "boolean", description: "Whether to send an email to everyone who follows it." },
    };
    const description = `Use this to ${verb} one ${thing} of the ${department} department, and to get its new state.`;
    return [name, { description, input: { type: "object", properties }, effect: "read", run: () => name }];
  });
  return Object.fromEntries(tools);
}
