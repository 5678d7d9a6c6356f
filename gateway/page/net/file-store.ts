/** A file that waits to be sent. Its bytes are in the `FileStore`, under its id. */
export interface LocalFile {
  id: string;
  name: string;
  mediaType: string;
  bytes: number;
}

const TABLE = "files";
/** A tab that is closed cannot clean up, so what it has left is removed after this long. */
const KEPT_MS = 7 * 86_400_000;

/**
 * The bytes of one user's unsent files. They are in IndexedDB, since session storage is too small, and in memory too,
 * since a browser may refuse to store.
 */
export class FileStore {
  readonly #prefix: string;
  readonly #held = new Map<string, ArrayBuffer>();
  readonly #database = open();

  constructor(user: string) {
    this.#prefix = `${JSON.stringify([location.pathname.replace(/\/$/, ""), user])} `;
  }

  async put(id: string, data: ArrayBuffer): Promise<void> {
    this.#held.set(id, data);
    await this.#run((table) => table.put({ data, at: Date.now() }, this.#prefix + id));
  }

  async get(id: string): Promise<ArrayBuffer | undefined> {
    return this.#held.get(id) ?? (await this.#run((table) => table.get(this.#prefix + id)))?.data;
  }

  remove(files: readonly LocalFile[]): void {
    for (const { id } of files) {
      this.#held.delete(id);
      void this.#run((table) => table.delete(this.#prefix + id));
    }
  }

  clear(): void {
    this.#held.clear();
    void this.#run((table) => table.delete(IDBKeyRange.bound(this.#prefix, `${this.#prefix}\uffff`)));
  }

  /** Resolves once the work is committed, or to undefined if it fails. */
  async #run<T>(work: (table: IDBObjectStore) => IDBRequest<T>): Promise<T | undefined> {
    const database = await this.#database;
    return new Promise<T | undefined>((resolve, reject) => {
      if (!database) return resolve(undefined);
      const transaction = database.transaction(TABLE, "readwrite");
      const request = work(transaction.objectStore(TABLE));
      transaction.oncomplete = () => resolve(request.result);
      transaction.onabort = reject;
    }).catch(() => undefined);
  }
}

function open(): Promise<IDBDatabase | undefined> {
  return new Promise<IDBDatabase>((resolve, reject) => {
    const request = indexedDB.open("outlast", 1);
    request.onupgradeneeded = () => request.result.createObjectStore(TABLE).createIndex("at", "at");
    request.onerror = reject;
    request.onsuccess = () => resolve(request.result);
  })
    .then(withoutOldFiles)
    .catch(() => undefined);
}

function withoutOldFiles(database: IDBDatabase): IDBDatabase {
  const table = database.transaction(TABLE, "readwrite").objectStore(TABLE);
  const old = table.index("at").getAllKeys(IDBKeyRange.upperBound(Date.now() - KEPT_MS));
  old.onsuccess = () => {
    for (const key of old.result) table.delete(key);
  };
  return database;
}
