import type { ModelQueue, Paced, Priority } from "./quota.ts";

declare module "./conversation.ts" {
  interface Message {
    priority?: Priority;
  }
}

declare module "./model.ts" {
  interface ModelTask extends Paced {}
  interface SummaryTask extends Paced {}
  interface FailureDetails {
    queue?: ModelQueue | undefined;
  }
}
