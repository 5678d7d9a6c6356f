// API Extractor reads one module, so each entry point is a namespace of this one. A type that several share then stands once.
import * as aiSdk from "../../dist/ai-sdk/index.js";
import * as client from "../../dist/client/index.js";
import * as gateway from "../../dist/gateway/index.js";
import * as outlast from "../../dist/index.js";
import * as testing from "../../dist/testing/index.js";
import * as worker from "../../dist/workers/index.js";
import * as workflow from "../../dist/workflows/caller/index.js";

export { aiSdk, client, gateway, outlast, testing, worker, workflow };
