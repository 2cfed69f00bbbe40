import type { DocumentNode } from 'graphql';
import { SegmentedLru } from '../../common/segmented-lru.js';

const MAX_BYTES = 32 * 2 ** 20;
/** What a token and its share of the syntax tree take on the heap, in the densest documents. */
const BYTES_PER_TOKEN = 500;
const BYTES_PER_DOCUMENT = 1000;

export function bytesOfDocument({ loc }: DocumentNode): number {
  // The text is held twice: as it came, and as the values of its strings.
  let bytes = BYTES_PER_DOCUMENT + 4 * (loc?.source.body.length ?? 0);
  for (let token = loc?.startToken ?? null; token; token = token.next) bytes += BYTES_PER_TOKEN;
  return bytes;
}

/** Apollo's validated documents. Its own store counts their JSON, and any flood empties it. */
export class DocumentStore {
  private readonly documents = new SegmentedLru<{ document: DocumentNode; bytes: number }>(
    MAX_BYTES,
  );

  get bytes(): number {
    return this.documents.bytes;
  }

  async get(key: string): Promise<DocumentNode | undefined> {
    return this.documents.get(key)?.document;
  }

  async set(key: string, document: DocumentNode): Promise<void> {
    this.documents.set(key, { document, bytes: bytesOfDocument(document) });
  }

  /** Apollo never deletes: what was valid for a schema stays so. */
  async delete(): Promise<boolean> {
    return false;
  }
}
