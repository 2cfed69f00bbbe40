-- 1,000 users, whose password is "blog password". The first is an admin, and the next 99 are authors.
INSERT INTO "User" (email, name, "passwordHash", role)
SELECT 'user' || n || '@example.com', 'User ' || n,
  'blogdemo:dc9bda0f4bbff97235af2008d709da10198147add01daf2e416163b17990d155',
  (CASE WHEN n = 1 THEN 'ADMIN' WHEN n <= 100 THEN 'AUTHOR' ELSE 'READER' END)::"Role"
FROM generate_series(1, 1000) n;

INSERT INTO "Tag" (name) SELECT 'topic-' || n FROM generate_series(1, 20) n;

-- 500 posts, newest first, and a draft for each author.
INSERT INTO "Post" (slug, title, body, published, "createdAt", "updatedAt", "authorId")
SELECT 'post-' || n, 'Post ' || n, repeat('A sentence of post ' || n || '. ', 40), n <= 500,
  at, at, 1 + (n - 1) % 100
FROM generate_series(1, 600) n, LATERAL (SELECT timestamp '2026-01-01' - n * interval '6 hours') t(at);

INSERT INTO "_PostToTag"
SELECT DISTINCT post, 1 + (post * step + post / 20) % 20
FROM generate_series(1, 600) post, unnest(ARRAY[1, 7]) step;

INSERT INTO "Comment" (body, "createdAt", "postId", "authorId")
SELECT 'Comment ' || n, timestamp '2026-01-01' + n * interval '1 minute', 1 + n % 500, 1 + n * 37 % 997
FROM generate_series(1, 5000) n;

INSERT INTO "Like" SELECT DISTINCT 1 + n % 500, 1 + n * 53 % 991 FROM generate_series(1, 5000) n;

ANALYZE;
