CREATE TABLE IF NOT EXISTS rate_limits (
  id         VARCHAR(250) CHARACTER SET ascii COLLATE ascii_bin PRIMARY KEY,
  state      MEDIUMBLOB NOT NULL,
  expires_at BIGINT     NOT NULL,
  INDEX rate_limits_expiry (expires_at)
) ENGINE = InnoDB;
