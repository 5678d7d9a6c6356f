#!/usr/bin/env node
import { exitAfter } from "./process.ts";
import { createProgram } from "./program.ts";

await exitAfter(() => createProgram().parseAsync());
