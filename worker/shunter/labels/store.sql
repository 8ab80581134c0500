CREATE TABLE IF NOT EXISTS labels (
    id TEXT PRIMARY KEY, key TEXT, source TEXT, reviewer TEXT, learned INTEGER, time REAL, expires REAL, label BLOB
);
CREATE INDEX IF NOT EXISTS labels_by_key ON labels (key);
CREATE INDEX IF NOT EXISTS labels_by_reviewer ON labels (reviewer);
-- The audited decisions that each label answers, and whether Redis has that answer yet.
CREATE TABLE IF NOT EXISTS audited (id TEXT PRIMARY KEY, label TEXT, sent INTEGER, record BLOB);
CREATE INDEX IF NOT EXISTS audited_by_label ON audited (label);
CREATE TABLE IF NOT EXISTS leases (reviewer TEXT PRIMARY KEY, request TEXT UNIQUE, expires REAL);
CREATE TABLE IF NOT EXISTS progress (labels INTEGER PRIMARY KEY, coverage REAL, error REAL)
