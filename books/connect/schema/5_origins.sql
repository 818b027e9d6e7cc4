-- A row for each namespace whose store has been copied into the books, or is being copied.
-- The store keeps the id too, so that it is never served with other books.
CREATE TABLE origins (
  namespace TEXT NOT NULL,
  id TEXT NOT NULL,
  copied BOOLEAN NOT NULL,
  had_keys BOOLEAN NOT NULL,
  seen BIGINT NOT NULL,
  PRIMARY KEY (namespace)
);

-- This has rows only during that copy: the order of each account's keys, with 0 for the newest.
CREATE TABLE imported_key_places (
  namespace TEXT NOT NULL,
  id TEXT NOT NULL,
  place BIGINT NOT NULL,
  PRIMARY KEY (namespace, id)
);
