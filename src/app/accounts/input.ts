import { z } from 'zod';
import { argumentsOf, text, verbatim } from '../common/input.js';

export const HANDLE = /^[a-z0-9_]{2,30}$/;

/** A handle as people type it, which may well be nobody's. */
export const typedHandle = text(0, 100).transform((typed) => typed.replace(/^@/, '').toLowerCase());

const displayName = text(1, 80);
const blankToNull = (value: string) => value || null;

const avatarUrl = text(0, 2000)
  .refine(
    (url) => !url || (/^https?:\/\/[^\p{Cc}]+$/iu.test(url) && URL.canParse(url)),
    'must be an http or https URL',
  )
  .transform(blankToNull);

export const readHandle = argumentsOf({ handle: typedHandle });

export const readSignIn = argumentsOf({ handle: typedHandle, password: verbatim(0, 200) });

export const readSignUp = argumentsOf({
  input: z.object({
    handle: typedHandle.refine(
      (handle) => HANDLE.test(handle),
      'must have 2 to 30 letters (a to z), digits or underscores',
    ),
    password: verbatim(8, 200),
    displayName,
  }),
});

export const readProfile = argumentsOf({
  input: z.object({
    displayName: displayName.optional(),
    bio: text(0, 500).transform(blankToNull).nullish(),
    avatarUrl: avatarUrl.nullish(),
  }),
});
