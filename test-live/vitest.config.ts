import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["test-live/**/*.test.ts"],
    testTimeout: 600_000,
    // The first run installs llama.cpp and converts the model.
    hookTimeout: 1_200_000,
    server: { deps: { external: [/\/dist\//] } },
  },
});
