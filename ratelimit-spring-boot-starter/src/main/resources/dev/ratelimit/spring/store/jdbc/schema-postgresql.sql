CREATE TABLE IF NOT EXISTS rate_limits (
  id         VARCHAR(250) COLLATE "C" PRIMARY KEY,
  state      BYTEA  NOT NULL,
  expires_at BIGINT NOT NULL
) WITH (fillfactor = 50);

CREATE INDEX IF NOT EXISTS rate_limits_expiry ON rate_limits (expires_at);
