import { defineTool, ToolError } from "outlast";
import { z } from "zod";

export const calculate = defineTool({
  description: "Work out an arithmetic expression with + - * / and parentheses, such as (12000 - 500) * 0.8.",
  input: z.object({ expression: z.string().min(1).max(500) }),
  effect: "read",
  run: ({ expression }) => ({ value: evaluate(expression) }),
});

/** The expression comes from a model, so it is parsed and never run as code. */
export function evaluate(expression: string): number {
  const tokens = expression.match(/(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?|\S/gi) ?? [];
  const take = (...wanted: string[]): string | undefined =>
    wanted.includes(tokens[0] ?? "") ? tokens.shift() : undefined;
  const unexpected = (): never => {
    throw new ToolError(
      `Unexpected ${tokens[0] ? `"${tokens[0]}"` : "end"}. Use only numbers, + - * / and parentheses.`,
    );
  };

  function sum(): number {
    let value = product();
    for (let sign = take("+", "-"); sign; sign = take("+", "-")) value += sign === "+" ? product() : -product();
    return value;
  }

  function product(): number {
    let value = operand();
    for (let sign = take("*", "/"); sign; sign = take("*", "/")) {
      value = sign === "*" ? value * operand() : value / operand();
      if (!Number.isFinite(value)) throw new ToolError("That divides by zero, or is too large.");
    }
    return value;
  }

  function operand(): number {
    if (take("-")) return -operand();
    if (take("(")) {
      const value = sum();
      return take(")") ? value : unexpected();
    }
    return Number.isFinite(Number(tokens[0])) ? Number(tokens.shift()) : unexpected();
  }

  const value = sum();
  // Fifteen digits hide binary rounding, so that 0.1 + 0.2 is 0.3.
  return tokens.length > 0 ? unexpected() : Number(value.toPrecision(15));
}
