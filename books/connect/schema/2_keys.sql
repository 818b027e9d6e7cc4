-- A row for each managed key. It has the key's SHA-256, and never the key. Limits, rules,
-- cap and allow are YAML, as they were typed. Renews is a date. Successor is the key that
-- replaced this one, and lineage is the first of its rotations. Added and changed are Unix
-- microseconds, and rise with each change to a key or an account. Replicas follow changed,
-- so they do not notice a row that is edited by hand. Account_lower and search are for listing.
CREATE TABLE keys (
  namespace TEXT NOT NULL,
  id TEXT NOT NULL,
  sha256 TEXT NOT NULL,
  name TEXT NOT NULL,
  account TEXT NOT NULL,
  plan TEXT NOT NULL,
  limits TEXT NOT NULL,
  rules TEXT NOT NULL,
  cap TEXT NOT NULL,
  allow TEXT NOT NULL,
  renews TEXT NOT NULL,
  created BIGINT NOT NULL,
  expires BIGINT,
  revoked BIGINT,
  successor TEXT NOT NULL,
  lineage TEXT NOT NULL,
  changed BIGINT NOT NULL,
  added BIGINT NOT NULL,
  account_lower TEXT NOT NULL,
  search TEXT NOT NULL,
  PRIMARY KEY (namespace, id)
);
CREATE INDEX keys_by_account ON keys (namespace, account_lower, account, created, added);
CREATE INDEX keys_by_age ON keys (namespace, created, added);
CREATE INDEX keys_by_expiry ON keys (namespace, expires) WHERE expires IS NOT NULL;
CREATE INDEX keys_revoked ON keys (namespace, revoked) WHERE revoked IS NOT NULL;
CREATE INDEX keys_by_change ON keys (namespace, changed);

-- A row for each account that has a managed key or has been changed. What is not set is ''.
-- Raises is a JSON list of limits that end, and suspended is the reason. Changed is as for
-- keys, and is 0 for an account that only has keys.
CREATE TABLE accounts (
  namespace TEXT NOT NULL,
  name TEXT NOT NULL,
  plan TEXT NOT NULL,
  limits TEXT NOT NULL,
  rules TEXT NOT NULL,
  cap TEXT NOT NULL,
  allow TEXT NOT NULL,
  raises TEXT NOT NULL,
  renews TEXT NOT NULL,
  price_factor TEXT NOT NULL,
  weight TEXT NOT NULL,
  parent TEXT NOT NULL,
  suspended TEXT NOT NULL,
  changed BIGINT NOT NULL,
  name_lower TEXT NOT NULL,
  PRIMARY KEY (namespace, name)
);
CREATE INDEX accounts_in_order ON accounts (namespace, name_lower, name);
CREATE INDEX accounts_by_parent ON accounts (namespace, parent, name) WHERE parent <> '';
CREATE INDEX accounts_by_change ON accounts (namespace, changed);

-- A row for each named admin token. It has the token's SHA-256, and never the token.
CREATE TABLE tokens (
  namespace TEXT NOT NULL,
  sha256 TEXT NOT NULL,
  name TEXT NOT NULL,
  role TEXT NOT NULL,
  created BIGINT NOT NULL,
  revoked BIGINT,
  PRIMARY KEY (namespace, sha256)
);

-- The audit trail: a row for each change by an operator or a policy reload. Ids sort by
-- time. Who is a token's name or a replica's host, and the two values are JSON or ''.
CREATE TABLE audit (
  namespace TEXT NOT NULL,
  id TEXT NOT NULL,
  time BIGINT NOT NULL,
  who TEXT NOT NULL,
  from_address TEXT NOT NULL,
  action TEXT NOT NULL,
  account TEXT NOT NULL,
  address TEXT NOT NULL,
  key_id TEXT NOT NULL,
  old_value TEXT NOT NULL,
  new_value TEXT NOT NULL,
  PRIMARY KEY (namespace, id)
);
CREATE INDEX audit_by_account ON audit (namespace, account, id);
