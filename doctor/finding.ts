import { causeOf } from "../core/base/text.ts";

export interface Finding {
  subject: string;
  /** `info` only informs: nothing was tested. */
  status: "ok" | "failed" | "info";
  detail: string;
}

/** Runs one test, whose result describes its success. Never throws. */
export async function examine(subject: string, test: () => Promise<string>): Promise<Finding> {
  try {
    return { subject, status: "ok", detail: await test() };
  } catch (error) {
    return { subject, status: "failed", detail: causeOf(error, 1500) };
  }
}
