#!/usr/bin/env node
import { exitAfter } from "./exit.ts";
import { createProgram } from "./program.ts";

await exitAfter(() => createProgram().parseAsync());
