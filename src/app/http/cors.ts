import type { RequestListener } from 'node:http';
import cors from 'cors';

export const LOCALHOST = /^https?:\/\/(localhost|127\.0\.0\.1|\[::1\])(:\d+)?$/;

/** Opens a handler to pages from these origins. With none, browsers keep it closed. */
export function withCors(origins: (string | RegExp)[], handle: RequestListener): RequestListener {
  if (origins.length === 0) return handle;
  const addHeaders = cors({
    origin: origins.includes('*') ? '*' : origins,
    methods: ['GET', 'POST'],
    exposedHeaders: ['X-Cache', 'ETag', 'Retry-After'],
    maxAge: 3600,
  });
  return (request, response) => addHeaders(request, response, () => handle(request, response));
}
