import { PrismaPg } from '@prisma/adapter-pg';
import { Redis } from 'ioredis';
import pg from 'pg';
import { userOf } from '../../examples/blog/auth.js';
import { PrismaClient } from '../../examples/blog/generated/client.js';

export const pool = new pg.Pool({ connectionString: process.env.DATABASE_URL });
export const prisma = new PrismaClient({ adapter: new PrismaPg(pool) });

export const connectRedis = () => new Redis(process.env.REDIS_URL, { enableAutoPipelining: true });

export const contextOf = ({ headers }) => ({ user: userOf(headers.authorization) });

/** A date that has been through a JSON store is text already. */
export const createdAt = ({ createdAt: date }) =>
  typeof date === 'string' ? date : date.toISOString();

export const TTL_SECONDS = 300;
