import type { DataConverter } from "@temporalio/common";
import { checkSettings, resolveSettings, type Settings } from "../core/base/settings.ts";
import { dataConverterOption } from "../core/checks/temporal.ts";
import type { DataConverter as OwnConverter } from "../core/define/temporal.ts";
import { openStores } from "./index.ts";

export interface DataConverterOptions extends Settings {
  /** Your own codecs, if Outlast's workers have them too. */
  dataConverter?: OwnConverter | undefined;
}

/**
 * The data converter that Outlast's workers use, for a Temporal worker or client of your own. It follows `OUTLAST_KEYS`,
 * `OUTLAST_ENCRYPT` and `OUTLAST_STORAGE`, and has nothing to close.
 */
export async function createDataConverter(options: DataConverterOptions = {}): Promise<DataConverter> {
  checkSettings(options, { dataConverter: dataConverterOption }, "createDataConverter");
  const { namespace, storage, keys, encrypt } = resolveSettings(options, process.env);
  const stores = await openStores({ namespace, storage, keys, encrypt, dataConverter: options.dataConverter });
  return stores.dataConverter;
}
