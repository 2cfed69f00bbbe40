import { unwrapResolverError } from '@apollo/server/errors';
import { GraphQLError, type GraphQLFormattedError } from 'graphql';
import type { Logger } from 'pino';

export type ErrorCode =
  | 'BAD_USER_INPUT'
  | 'UNAUTHENTICATED'
  | 'INVALID_CREDENTIALS'
  | 'FORBIDDEN'
  | 'NOT_FOUND'
  | 'HANDLE_TAKEN'
  | 'LIMIT_EXCEEDED'
  | 'RATE_LIMITED';

/** An error that is meant for the client. */
export function refusal(
  code: ErrorCode,
  message: string,
  details?: { field: string } | { retryAfterSeconds: number },
): GraphQLError {
  return new GraphQLError(message, { extensions: { code, ...details } });
}

export function notFound(thing: string, field: string): GraphQLError {
  return refusal('NOT_FOUND', `${field} names no ${thing}.`, { field });
}

/** Apollo's `formatError`: an error with no code of its own is logged, and its text withheld. */
export function maskUnexpectedErrors(logger: Logger) {
  return (formatted: GraphQLFormattedError, error: unknown): GraphQLFormattedError => {
    const code = 'INTERNAL_SERVER_ERROR';
    if (formatted.extensions?.code !== code) return formatted;
    const { path, locations } = formatted;
    logger.error({ err: unwrapResolverError(error), path }, 'A field failed');
    return { message: 'Internal server error.', locations, path, extensions: { code } };
  };
}
