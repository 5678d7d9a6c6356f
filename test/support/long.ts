/** Whether to run the installs, the demos and the long journeys too. With them, CI would not fit into 15 minutes. */
export const TEST_ALL = Boolean(process.env.TEST_ALL);
