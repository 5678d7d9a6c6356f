export { type DevServer, type DevServerOptions, startDevServer } from "./dev-server.ts";
export { startMockModel } from "./mock/server.ts";
export type * from "./mock/types.ts";
