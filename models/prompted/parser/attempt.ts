import type { ProposedCall } from "../../../core/define/model.ts";
import type { Catalogue } from "./catalogue.ts";
import type { Source } from "./source.ts";

/** One try at reading calls. The readers of each syntax add to it. */
export interface Attempt {
  source: Source;
  catalogue: Catalogue;
  /** A marker such as `<tool_call>` said that a call follows. Otherwise only a call to an offered tool counts. */
  isExplicit: boolean;
  calls: ProposedCall[];
  /** The tool of the call being read, once it is known. It outlives a failure. */
  tool?: string | undefined;
}
