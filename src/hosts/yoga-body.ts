import { IncomingMessage } from 'node:http';

type Parser = (request: Request) => unknown;

/** @internal What Yoga gives to `onRequestParse`. */
export interface Parsing {
  readonly serverContext: { readonly req?: unknown };
  readonly requestParser: Parser | undefined;
  readonly setRequestParser: (parser: Parser) => void;
}

/**
 * @internal Yoga counts a body's bytes through a stream, which takes twice as long as all the rest
 * of a hit. Node has held the body to its Content-Length, and Yoga has checked that, so the count
 * can be skipped. This must run after Yoga's own plugins.
 */
export function skipByteCount({ serverContext, requestParser, setRequestParser }: Parsing): void {
  const { req } = serverContext;
  // A framework's own parser may have read the body, and Yoga then has nothing to count.
  if (!(req instanceof IncomingMessage) || req.readableEnded) return;
  const { headers } = req;
  const isMeasured = headers['content-length'] && !headers['transfer-encoding'];
  if (!isMeasured || headers['content-encoding']) return;
  if (!requestParser?.toString().includes('limitRequestBodySize(')) return;
  setRequestParser((request) => requestParser(hideStreamOnce(request)));
}

/** The count looks for the stream first, and passes on a request with none. A parser then finds it. */
function hideStreamOnce(request: Request): Request {
  let hidden = true;
  return new Proxy(request, {
    get(_, name) {
      if (name === 'body' && hidden) {
        hidden = false;
        return null;
      }
      const value: unknown = Reflect.get(request, name);
      return typeof value === 'function' ? value.bind(request) : value;
    },
  });
}
