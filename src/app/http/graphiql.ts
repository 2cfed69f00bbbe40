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
  <style>
    body { margin: 0 }
    #graphiql { height: 100dvh }
    /* GraphiQL has no layout for a phone, so the answer goes beneath the query. */
    @media (width < 760px) {
      .graphiql-container { flex-direction: column-reverse }
      .graphiql-container .graphiql-sidebar { flex-direction: row; width: auto; padding: 0 8px }
      .graphiql-container .graphiql-sidebar-section { flex-direction: row }
      .graphiql-container .graphiql-main, #graphiql-session { flex-direction: column; min-height: 0 }
      .graphiql-container .graphiql-main > *, #graphiql-session > * { min-height: 0; flex: 1 !important }
      .graphiql-container .graphiql-sessions { margin: 4px }
      .graphiql-container .CodeMirror { font-size: 12px }
      .graphiql-container .graphiql-query-editor { padding: 8px 8px 8px 0; column-gap: 4px }
      .graphiql-container .graphiql-logo, .graphiql-horizontal-drag-bar { display: none }
    }
  </style>
  <body>
    <div id="graphiql"></div>
    <script src="/graphiql/react.min.js"></script>
    <script src="/graphiql/react-dom.min.js"></script>
    <script src="/graphiql/graphiql.min.js"></script>
    <script src="/graphiql/start.js"></script>
  </body>
</html>`;

const POLICY =
  "default-src 'self' data:; script-src 'self'; style-src 'self' 'unsafe-inline'; frame-ancestors 'none'";

const READ_TAB = `# Run this twice. "x-cache" in the
# answer goes from MISS to HIT, and
# the event is kept for a minute.
query Event {
  event(id: 1) {
    title
    city
    startsAt
    organizer { displayName }
  }
}
`;

interface Account {
  readonly handle: string;
  readonly password: string;
}

const signIn = ({ handle, password }: Account) => `mutation SignIn {
  signIn(
    handle: ${JSON.stringify(handle)}
    password: ${JSON.stringify(password)}
  ) { token }
}`;

const feedTab = (account: Account) => `# Run SignIn, then Feed. This page
# sends the token until you reload.
query Feed {
  feed(first: 10) {
    edges {
      source
      node { body likeCount }
    }
  }
}

${signIn(account)}
`;

const writeTab = (account: Account) => `# Run Latest twice, for a HIT.
# Run SignIn, then Post. The next
# Latest is a MISS with a new id:
# the write has invalidated it.
query Latest {
  userByHandle(handle: ${JSON.stringify(account.handle)}) {
    posts(first: 1) {
      edges { node { id body } }
    }
  }
}

${signIn(account)}

mutation Post {
  createPost(
    input: { body: "Fresh!" }
  ) { id }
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
    defaultEditorToolsVisibility: false,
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
  const script = startScript([READ_TAB, feedTab(account), writeTab(account)]);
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
