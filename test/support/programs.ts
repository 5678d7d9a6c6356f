import { UnavailableError } from "../../core/base/errors.ts";
import { findProgram, type Program } from "../../testing/programs.ts";

/**
 * The path of an optional service, for `describe.skipIf(!path)`. A missing one is installed where that is possible.
 * Otherwise this says what is skipped, or throws if OUTLAST_REQUIRE_SERVICES is set, as it is in CI.
 */
export async function programOrSkip(name: Exclude<Program, "temporal">): Promise<string | undefined> {
  try {
    return await findProgram(name);
  } catch (error) {
    if (process.env.OUTLAST_REQUIRE_SERVICES || !(error instanceof UnavailableError)) throw error;
    process.stderr.write(`SKIPPED: the tests that need ${name}. ${error.message}\n`);
    return undefined;
  }
}
