import { bedrock, defineConfig } from "outlast";

const model = bedrock("us.amazon.nova-pro-v1:0", { endpoint: process.env.AWS_ENDPOINT_URL_BEDROCK_RUNTIME });

export default defineConfig({ agents: { agent: { model } } });
