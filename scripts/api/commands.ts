import type { Command, Option } from "commander";
import { createProgram } from "../../dist/cli/program.js";

/** Each command with its arguments and flags. Descriptions are left out, since their wording is no promise. */
export function commandsReport(): string {
  return blocksOf(createProgram(), []).join("\n");
}

function blocksOf(command: Command, above: string[]): string[] {
  const path = [...above, command.name()];
  const positionals = command.registeredArguments.map((each) => {
    const name = `${each.name()}${each.variadic ? "..." : ""}${defaultOf(each)}`;
    return each.required ? `<${name}>` : `[${name}]`;
  });
  const lines = [[...path, ...positionals].join(" "), ...command.options.map(lineOf).sort()];
  const below = command.commands.toSorted((a, b) => (a.name() < b.name() ? -1 : 1));
  return [`${lines.join("\n")}\n`, ...below.flatMap((each) => blocksOf(each, path))];
}

function lineOf(option: Option): string {
  return `  ${option.flags}${defaultOf(option)}${option.mandatory ? " (required)" : ""}`;
}

function defaultOf({ defaultValue }: { defaultValue?: unknown }): string {
  return defaultValue === undefined ? "" : ` = ${JSON.stringify(defaultValue)}`;
}
