-- Times are Unix milliseconds, and money is millionths. A rule is in lower case, and
-- '' stands for the plan. The wallet is the balance with no rule that is money.

-- Writers take turns by these rows.
CREATE TABLE locks (
  namespace TEXT NOT NULL,
  name TEXT NOT NULL,
  number BIGINT NOT NULL,
  PRIMARY KEY (namespace, name)
);

-- Each running replica, and its latest batch.
CREATE TABLE replicas (
  namespace TEXT NOT NULL,
  name TEXT NOT NULL,
  batch BIGINT NOT NULL,
  seen BIGINT NOT NULL,
  written_until BIGINT NOT NULL,
  lost BOOLEAN NOT NULL,
  PRIMARY KEY (namespace, name)
);

-- What accounts have used of their long limits, by the names that the store has for them.
CREATE TABLE counts (
  namespace TEXT NOT NULL,
  record TEXT NOT NULL,
  limit_id BIGINT NOT NULL,
  ends BIGINT NOT NULL,
  terms TEXT NOT NULL,
  began BIGINT NOT NULL,
  changed BIGINT NOT NULL,
  keep_until BIGINT NOT NULL,
  used BIGINT NOT NULL,
  credit BIGINT NOT NULL,
  overage BIGINT NOT NULL,
  PRIMARY KEY (namespace, record, limit_id, ends)
);
CREATE INDEX counts_by_keep_until ON counts (namespace, keep_until);

-- The sums of each balance, which outlast the calls that they add up. What is left is added,
-- less drawn, plus returned, less the unused part of each deposit that has lapsed.
CREATE TABLE balances (
  namespace TEXT NOT NULL,
  account TEXT NOT NULL,
  rule TEXT NOT NULL,
  money BOOLEAN NOT NULL,
  added BIGINT NOT NULL,
  drawn BIGINT NOT NULL,
  returned BIGINT NOT NULL,
  PRIMARY KEY (namespace, account, rule, money)
);

-- A row for each deposit to a balance. One that does not lapse has 0 for expires and unused.
CREATE TABLE deposits (
  namespace TEXT NOT NULL,
  account TEXT NOT NULL,
  rule TEXT NOT NULL,
  money BOOLEAN NOT NULL,
  id TEXT NOT NULL,
  amount BIGINT NOT NULL,
  time BIGINT NOT NULL,
  expires BIGINT NOT NULL,
  unused BIGINT NOT NULL,
  PRIMARY KEY (namespace, account, rule, money, id)
);
CREATE INDEX deposits_unused ON deposits (namespace, account) WHERE unused > 0;
CREATE INDEX deposits_by_expiry ON deposits (namespace, expires) WHERE expires > 0;
