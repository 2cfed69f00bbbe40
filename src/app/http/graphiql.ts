import { readFile } from 'node:fs/promises';
import type { ServerResponse } from 'node:http';
import { packageFile } from '../package-file.js';

const PAGE = `<!doctype html>
<html lang="en">
  <meta charset="utf-8" />
  <meta name="viewport" content="width=device-width, initial-scale=1" />
  <title>Frescor</title>
  <link rel="icon" href="data:," />
  <link rel="stylesheet" href="/graphiql/graphiql.min.css" />
  <body style="margin: 0">
    <div id="graphiql" style="height: 100vh"></div>
    <script src="/graphiql/react.min.js"></script>
    <script src="/graphiql/react-dom.min.js"></script>
    <script src="/graphiql/graphiql.min.js"></script>
    <script src="/graphiql/start.js"></script>
  </body>
</html>`;

const POLICY =
  "default-src 'self' data:; script-src 'self'; style-src 'self' 'unsafe-inline'; frame-ancestors 'none'";

const CATALOG_TAB = `# Run this twice, and watch "x-cache" in the answer go from MISS to HIT.
query Upcoming {
  events(city: "sao paulo") {
    totalCount
    items { id title startsAt priceCents organizer { displayName } }
  }
  cities { name eventCount }
}
`;

const feedTab = (
  handle: string,
  password: string,
) => `# Run SignIn, then Feed. This page sends the token for you until you reload it.
mutation SignIn {
  signIn(handle: ${JSON.stringify(handle)}, password: ${JSON.stringify(password)}) { token }
}

query Feed {
  feed(first: 10) {
    edges { source node { body likeCount author { displayName } } }
    pageInfo { endCursor }
  }
}
`;

const startScript = (queries: string[]) => `let token;
async function fetcher(request, options) {
  const response = await fetch('/graphql', {
    method: 'POST',
    headers: {
      'content-type': 'application/json',
      ...(token && { authorization: 'Bearer ' + token }),
      ...Object.fromEntries(new Headers(options?.headers)),
    },
    body: JSON.stringify(request),
  });
  const result = await response.json();
  token = (result.data?.signIn ?? result.data?.signUp)?.token ?? token;
  return { 'x-cache': response.headers.get('x-cache'), ...result };
}
ReactDOM.createRoot(document.getElementById('graphiql')).render(
  React.createElement(GraphiQL, {
    fetcher,
    defaultTabs: ${JSON.stringify(queries.map((query) => ({ query })))},
  }),
);
`;

const BUNDLES = ['graphiql.min.css', 'graphiql.min.js', 'react.min.js', 'react-dom.min.js'];

type Route = (response: ServerResponse) => Promise<void>;

function serving(type: string, read: () => string | Promise<Buffer>): Route {
  return async (response) => {
    const body = await read();
    response.writeHead(200, {
      'content-type': `text/${type}; charset=utf-8`,
      'content-security-policy': POLICY,
      'cache-control': 'no-cache',
    });
    response.end(body);
  };
}

/** GraphiQL's page and files, by path. Its sign-in example uses the given account. */
export function graphiqlRoutes(account = { handle: 'your_handle', password: 'your password' }) {
  const script = startScript([CATALOG_TAB, feedTab(account.handle, account.password)]);
  return new Map<string, Route>([
    ['/', serving('html', () => PAGE)],
    ['/graphiql/start.js', serving('javascript', () => script)],
    ...BUNDLES.map((name): [string, Route] => [
      `/graphiql/${name}`,
      serving(name.endsWith('.css') ? 'css' : 'javascript', () =>
        readFile(packageFile(`dist/graphiql/${name}`)),
      ),
    ]),
  ]);
}
