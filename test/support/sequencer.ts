import { BaseSequencer, type TestSpecification } from "vitest/node";

/** These wait on kills, timeouts and installs. Begun last, each would run on while a core stands idle. */
const LONGEST = /\/(chaos|assistant|package-install|crashes|demo|refunds|rollover|dev|page\/[\w-]+)\.test\.ts$/;

export class LongestFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]): Promise<TestSpecification[]> {
    const rank = ({ moduleId }: TestSpecification): number => (LONGEST.test(moduleId) ? 0 : 1);
    return (await super.sort(files)).toSorted((a, b) => rank(a) - rank(b));
  }
}
