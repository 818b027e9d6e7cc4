-- A row for each call, and for each correction. Cost, overage and credit are the money
-- of its own account. Charges is JSON, with each meter of that account and of its parents.
CREATE TABLE calls (
  namespace TEXT NOT NULL,
  number BIGINT NOT NULL,
  id TEXT NOT NULL,
  time BIGINT NOT NULL,
  account TEXT NOT NULL,
  key_id TEXT NOT NULL,
  end_user TEXT NOT NULL,
  method TEXT NOT NULL,
  path TEXT NOT NULL,
  status INTEGER NOT NULL,
  model TEXT NOT NULL,
  usage TEXT NOT NULL,
  cost BIGINT NOT NULL,
  overage BIGINT NOT NULL,
  credit BIGINT NOT NULL,
  basis TEXT NOT NULL,
  corrects TEXT NOT NULL,
  reason TEXT NOT NULL,
  charges TEXT NOT NULL,
  history_days INTEGER NOT NULL,
  keep_until BIGINT NOT NULL,
  PRIMARY KEY (namespace, number)
);
CREATE UNIQUE INDEX calls_by_id ON calls (namespace, id);
CREATE INDEX calls_by_account ON calls (namespace, account, time, number);
CREATE INDEX calls_by_corrected ON calls (namespace, corrects) WHERE corrects <> '';
CREATE INDEX calls_by_keep_until ON calls (namespace, keep_until);

-- The calls that each parent was charged for.
CREATE TABLE parents_calls (
  namespace TEXT NOT NULL,
  account TEXT NOT NULL,
  time BIGINT NOT NULL,
  number BIGINT NOT NULL,
  PRIMARY KEY (namespace, account, time, number)
);
CREATE INDEX parents_calls_by_number ON parents_calls (namespace, number);

-- What was used on each day in UTC. The amount includes overage and credit. A parent's
-- rows include what its children used.
CREATE TABLE usage (
  namespace TEXT NOT NULL,
  account TEXT NOT NULL,
  day TEXT NOT NULL,
  rule TEXT NOT NULL,
  money BOOLEAN NOT NULL,
  model TEXT NOT NULL,
  key_id TEXT NOT NULL,
  end_user TEXT NOT NULL,
  plan TEXT NOT NULL,
  amount BIGINT NOT NULL,
  overage BIGINT NOT NULL,
  credit BIGINT NOT NULL,
  keep_until BIGINT NOT NULL,
  PRIMARY KEY (namespace, account, day, rule, money, model, key_id, end_user, plan)
);
CREATE INDEX usage_by_keep_until ON usage (namespace, keep_until);

-- Each account's sum of usage from first_day on, by which accounts are ranked. The sum is
-- made anew once that day is too long ago, or once keep_until, the earliest of its rows, has passed.
CREATE TABLE recent_usage (
  namespace TEXT NOT NULL,
  rule TEXT NOT NULL,
  money BOOLEAN NOT NULL,
  account TEXT NOT NULL,
  amount BIGINT NOT NULL,
  first_day TEXT NOT NULL,
  keep_until BIGINT NOT NULL,
  PRIMARY KEY (namespace, rule, money, account)
);

-- The bans that operators gave, by the names that the store has for the callers.
-- One that was lifted stays until it would have ended.
CREATE TABLE operator_bans (
  namespace TEXT NOT NULL,
  record TEXT NOT NULL,
  ends BIGINT NOT NULL,
  lifted BOOLEAN NOT NULL,
  PRIMARY KEY (namespace, record)
);
