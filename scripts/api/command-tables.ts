import type { Command, Option } from "commander";
import { createProgram } from "../../dist/cli/program.js";

/** The page describes these once, since most commands take them. */
const COMMON_FLAGS = ["--config", "--json"];

export function commandRows(): string[][] {
  const rows = leavesOf(createProgram()).map((command) => {
    const positionals = command.registeredArguments.map((each) => {
      const name = `${each.name()}${each.variadic ? "..." : ""}`;
      return each.required ? `<${name}>` : `[${name}]`;
    });
    const json = command.options.some(({ long }) => long === "--json") ? ["[--json]"] : [];
    return [`\`${[nameOf(command), ...positionals, ...json].join(" ")}\``, sentence(command.description())];
  });
  return [["Command", "Does"], ...rows];
}

export function flagRows(): string[][] {
  const rows = leavesOf(createProgram()).flatMap((command) =>
    command.options
      .filter(({ long = "" }) => !COMMON_FLAGS.includes(long))
      .map((option, index) => [index === 0 ? `\`${nameOf(command)}\`` : "", ...cellsOf(option)]),
  );
  return [["Command", "Flag", "Default", "Meaning"], ...rows];
}

function cellsOf({ flags, description, defaultValue, mandatory, argChoices }: Option): string[] {
  const [, meaning = description, stated = ""] = /^(.*) \(default: (.*)\)$/.exec(description) ?? [];
  const fallback = defaultValue === undefined ? withCode(stated) : `\`${defaultValue}\``;
  const choices = argChoices ? ` One of ${argChoices.map((each) => `\`${each}\``).join(", ")}.` : "";
  return [`\`${flags}\``, mandatory ? "required" : fallback, sentence(meaning) + choices];
}

function leavesOf(command: Command): Command[] {
  return command.commands.length > 0 ? command.commands.flatMap(leavesOf) : [command];
}

function nameOf(command: Command): string {
  return command.parent?.parent ? `${nameOf(command.parent)} ${command.name()}` : command.name();
}

function sentence(help: string): string {
  return `${withCode(help).replace(/^./, (first) => first.toUpperCase())}.`;
}

/** Help is plain text. As Markdown, a `<placeholder>` would vanish and a URL would become a link. */
function withCode(help: string): string {
  return help.replace(/\S*<\S+>|--[a-z-]+|https?:\S+|\b[A-Z]+_[A-Z_]+/g, "`$&`");
}
