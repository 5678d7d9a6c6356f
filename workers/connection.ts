import { NativeConnection } from "@temporalio/worker";
import { ConfigError } from "../core/base/errors.ts";
import { noNamespaceMessage, type ResolvedSettings } from "../core/base/settings.ts";
import { isNotFound } from "../temporal/grpc.ts";
import { connectionError, securityError, securityOf } from "../temporal/security.ts";

/** Connects, and checks that the namespace exists and lets this worker in. */
export async function connectNative(settings: ResolvedSettings, env: NodeJS.ProcessEnv): Promise<NativeConnection> {
  const security = securityOf(settings, env);
  const connection = await NativeConnection.connect({ address: settings.address, ...security }).catch((cause) => {
    throw connectionError(settings, security, cause);
  });
  try {
    await connection.workflowService.describeNamespace({ namespace: settings.namespace });
  } catch (error) {
    const isMissing = isNotFound(error);
    const fatal = isMissing ? new ConfigError(noNamespaceMessage(settings)) : securityError(settings, security, error);
    if (fatal) await connection.close().then(() => Promise.reject(fatal));
  }
  return connection;
}
