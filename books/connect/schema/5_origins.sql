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
