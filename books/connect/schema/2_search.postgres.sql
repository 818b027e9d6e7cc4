-- These indexes find part of a name. Where pg_trgm cannot be had, a search reads every row.
DO $$
BEGIN
  CREATE EXTENSION IF NOT EXISTS pg_trgm;
  CREATE INDEX keys_by_search ON keys USING gin (search gin_trgm_ops);
  CREATE INDEX accounts_by_search ON accounts USING gin (name_lower gin_trgm_ops);
EXCEPTION WHEN OTHERS THEN
  RAISE WARNING 'plangate searches keys and accounts without an index: %', SQLERRM;
END
$$;
