import { z } from 'zod';
import { argumentsOf, between, id, instant, notNegative, text } from '../common/input.js';
import { cityKey } from './city-key.js';

const event = z.object({
  title: text(1, 200),
  description: text(0, 5000)
    .nullable()
    .transform((description) => description ?? '')
    .optional(),
  city: text(1, 100).refine((city) => !city || cityKey(city) !== '', 'must not be blank'),
  startsAt: instant,
  priceCents: notNegative,
});

export const readNewEvent = argumentsOf({ input: event });

export const readEventChanges = argumentsOf({ id, input: event.partial() });

export const readListing = argumentsOf({
  city: text(0, 100)
    .nullish()
    .transform((city) => cityKey(city ?? '')),
  page: between(1, 10_000)
    .nullish()
    .transform((page) => page ?? 1),
});
