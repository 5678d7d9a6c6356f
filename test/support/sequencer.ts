import { BaseSequencer, type TestSpecification } from "vitest/node";

/** These wait on kills, timeouts and installs. Begun last, each would run on while a core stands idle. */
const LONGEST = /\/(chaos|assistant|package-install|crashes|demo|refunds|rollover|dev|page\/[\w-]+)\.test\.ts$/;

/** Most of them start several processes, so begun together they would starve each other. */
const FILES_BETWEEN = 3;

export class LongestEarly extends BaseSequencer {
  override async sort(files: TestSpecification[]): Promise<TestSpecification[]> {
    const sorted = await super.sort(files);
    const others = sorted.filter(({ moduleId }) => !LONGEST.test(moduleId));
    const longest = sorted.filter(({ moduleId }) => LONGEST.test(moduleId));
    const start = longest.flatMap((file) => [file, ...others.splice(0, FILES_BETWEEN)]);
    return [...start, ...others];
  }
}
