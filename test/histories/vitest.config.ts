import { defineConfig } from "vitest/config";
import base from "../../vitest.config.ts";

export default defineConfig({
  test: { ...base.test, include: ["test/histories/scenarios/*.ts"], typecheck: {}, testTimeout: 15 * 60_000 },
});
