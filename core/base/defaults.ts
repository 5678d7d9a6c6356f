/** Every default that a config can change. */
export const DEFAULTS = {
  tool: {
    timeout: "60s",
    workflowTimeout: "365d",
    queueTimeout: "1m",
    keyFor: "90d",
    retry: { attempts: 3, delay: "1s", factor: 2, maxDelay: "30s" },
    maxResultBytes: 32 * 1024,
  },
  model: {
    timeout: "10m",
    idleTimeout: "60s",
    retry: { attempts: 6, delay: "1s", factor: 2, maxDelay: "30s" },
    /** A model with a backup hands over sooner. */
    attemptsBeforeBackup: 3,
    /** How long a model with no `retry` of its own is waited for, when it is throttled or down. */
    outage: "1h",
    longestOutagePause: "2m",
  },
  script: { maxCalls: 2000, timeout: "10s" },
  mcp: { listTimeout: "10s", listCache: "1m", idleTimeout: "5m", taskTimeout: "24h", connections: 100, processes: 8 },
  limits: {
    steps: 30,
    callsPerStep: 10,
    /** For the scripts of one turn, unless `calls` is set. */
    scriptCalls: 10_000,
    parallelCalls: 8,
    invalidCalls: 3,
    repeatedCalls: 5,
    argumentBytes: 64 * 1024,
    argumentDepth: 16,
    backgroundCalls: 8,
    subAgents: 10,
    depth: 3,
    wakeups: 20,
    wakeTurns: 20,
    wakeAhead: "365d",
  },
  schedule: {
    overlap: "skip",
    catchUp: "1h",
    deadline: "6h",
    memory: 5,
    resultRetry: { attempts: 21, delay: "1s", factor: 2, maxDelay: "5m" },
  },
  heartbeatTimeout: "10s",
  timeZone: "UTC",
  requestTimeout: "7d",
  deployGrace: "30s",
  rolloverEvents: 2000,
  idleRollover: "5m",
} as const;
