/** The directives that carry cache policy. Add this SDL to a schema's type definitions. */
export const directives = /* GraphQL */ `
  "Who may share a cached value."
  enum CacheControlScope {
    "Every caller, and shared caches."
    PUBLIC
    "Only the caller who asked."
    PRIVATE
  }

  "How a field, or every field that returns a type, is cached. Times are in seconds."
  directive @cacheControl(
    "How long a value lives. 0 is never cached."
    maxAge: Int
    scope: CacheControlScope
    "Take the parent field's maxAge."
    inheritMaxAge: Boolean
    "How long an expired value may be served while it is refreshed."
    staleWhileRevalidate: Int
    "How long an expired value may be served when its source fails."
    staleIfError: Int
    "Tags that invalidate the field. A {name} is an argument, a property of the parent, or a vary property."
    tags: [String!]
  ) on FIELD_DEFINITION | OBJECT | INTERFACE | UNION

  "Tags that a mutation invalidates outside the followed tables. A {name} is an argument, or a property of the input or the result."
  directive @invalidates(tags: [String!]!) on FIELD_DEFINITION

  "A mutation that only buffers its write, and so does not wait for invalidation."
  directive @writeBehind on FIELD_DEFINITION
`;
