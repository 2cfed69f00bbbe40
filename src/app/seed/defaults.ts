/** The first demo user. The others are demo2, demo3 and so on, with the same password. */
export const DEMO_ACCOUNT = { handle: 'demo', password: 'frescor-demo' };

export const DEFAULT_SIZES = { users: 200, events: 500, posts: 3000 };
