-- The notifications that wait to be posted. A row goes when it is delivered or given up.
CREATE TABLE webhooks (
  namespace TEXT NOT NULL,
  id TEXT NOT NULL,
  event TEXT NOT NULL,
  due BIGINT NOT NULL,
  attempts BIGINT NOT NULL,
  PRIMARY KEY (namespace, id)
);
CREATE INDEX webhooks_by_due ON webhooks (namespace, due);
