import { defineConfig } from "vitest/config";
import { LongestEarly } from "./test/support/sequencer.ts";

export default defineConfig({
  test: {
    include: ["test/**/*.test.ts"],
    globalSetup: ["test/support/global-setup.ts"],
    setupFiles: ["test/support/file-setup.ts"],
    // With three, two cores stand idle for a tenth of the time, while tests wait on timers and timeouts.
    maxWorkers: 4,
    sequence: { sequencer: LongestEarly },
    // Loading Temporal's SDK and starting a workflow thread cost three seconds, so files share a process.
    isolate: false,
    execArgv: [
      "--min-semi-space-size=16",
      // V8 comes to this by itself in a process that has run for long. So no test depends on the files before it.
      "--no-regexp-optimization",
    ],
    typecheck: { enabled: true, include: ["test/**/*.test-d.ts"], tsconfig: "test/tsconfig.json" },
    testTimeout: 120_000,
    hookTimeout: 60_000,
    expect: { poll: { timeout: 30_000, interval: 150 } },
    // Node loads the built package itself, so tests run what users install.
    server: { deps: { external: [/\/dist\//] } },
    env: {
      AWS_ACCESS_KEY_ID: "test",
      AWS_SECRET_ACCESS_KEY: "test",
      AWS_REGION: "us-east-1",
      AWS_EC2_METADATA_DISABLED: "true",
      // Each process that a test starts would parse these certificates, and only `npm install` needs them.
      NODE_EXTRA_CA_CERTS: "",
      TEST_REGISTRY_CA_CERTS: process.env.NODE_EXTRA_CA_CERTS ?? "",
      OUTLAST_LOG_LEVEL: "ERROR",
      AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: "true",
    },
  },
});
