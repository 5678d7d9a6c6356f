// Installs every program that the tests run, and prints where each is.
import { findProgram, PROGRAM_NAMES } from "../testing/programs.ts";

for (const name of PROGRAM_NAMES) console.log(await findProgram(name));
