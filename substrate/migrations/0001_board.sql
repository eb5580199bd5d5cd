-- Times are Unix milliseconds. Comments stay outside the statements, because
-- SQLite stores a statement's text and parses it again at every open.

-- The one row that describes the board.
CREATE TABLE board (
  id TEXT NOT NULL, public_key BLOB NOT NULL, key_hash BLOB NOT NULL,
  workflow TEXT NOT NULL, revision INTEGER NOT NULL DEFAULT 0,
  paused INTEGER NOT NULL DEFAULT 0, stop TEXT NOT NULL DEFAULT ''
);

-- trail is what the rules remember about a task, as JSON.
CREATE TABLE tasks (
  id INTEGER PRIMARY KEY CHECK (id > 0), uuid TEXT NOT NULL,
  lane TEXT, stage TEXT, state TEXT, priority INTEGER, queue INTEGER, holder TEXT,
  base TEXT, commit_id TEXT, caveat TEXT, parent INTEGER, created_at INTEGER, updated_at INTEGER,
  key TEXT, trail TEXT, title TEXT, reason TEXT
);
CREATE INDEX tasks_queued ON tasks (state, queue, priority DESC) WHERE state = 'ready' OR state = 'waiting' OR state = 'blocked';
CREATE INDEX tasks_done ON tasks (updated_at, queue, caveat) WHERE state = 'done';
CREATE INDEX tasks_cancelled ON tasks (updated_at, queue) WHERE state = 'cancelled';
CREATE INDEX tasks_caveat ON tasks (caveat, updated_at) WHERE caveat <> '';
CREATE INDEX tasks_parent ON tasks (parent) WHERE parent > 0;
CREATE UNIQUE INDEX tasks_key ON tasks (key) WHERE key IS NOT NULL;

-- Long text is kept apart, so that moving a task does not rewrite it.
CREATE TABLE bodies (task_id INTEGER PRIMARY KEY, check_command TEXT, body TEXT);

CREATE TABLE prerequisites (task_id INTEGER, after_id INTEGER, PRIMARY KEY (task_id, after_id)) WITHOUT ROWID;
CREATE INDEX prerequisites_after ON prerequisites (after_id);

-- Tasks that the same workers may claim share a queue, which counts them by state.
CREATE TABLE queues (
  id INTEGER PRIMARY KEY, lane TEXT, stage TEXT, needs TEXT, barred TEXT, escalated INTEGER,
  ready INTEGER DEFAULT 0, waiting INTEGER DEFAULT 0, held INTEGER DEFAULT 0,
  blocked INTEGER DEFAULT 0, done INTEGER DEFAULT 0, cancelled INTEGER DEFAULT 0
);

CREATE TABLE claims (
  id INTEGER PRIMARY KEY CHECK (id > 0), task_id INTEGER NOT NULL, worker TEXT NOT NULL,
  family TEXT, role TEXT, stage TEXT, supervised INTEGER, previous INTEGER,
  started_at INTEGER, worked_at INTEGER, lease_until INTEGER, ended_at INTEGER,
  outcome TEXT DEFAULT '', rejected INTEGER DEFAULT 0, booked INTEGER DEFAULT 0
);
CREATE INDEX claims_open ON claims (lease_until) WHERE ended_at IS NULL;
CREATE INDEX claims_lapsed ON claims (ended_at) WHERE outcome = 'lapsed';

-- A worker's latest claim, from which previous leads to its others. An index on
-- claims.worker would do, but each worker would then dirty a page of its own.
CREATE TABLE workers (worker TEXT PRIMARY KEY, claim_id INTEGER) WITHOUT ROWID;

-- Running totals of claims and spend, so that no view has to scan them.
CREATE TABLE records (
  family TEXT, role TEXT, claims INTEGER, launches INTEGER, delivered INTEGER, rejected INTEGER,
  failed INTEGER, held_ms INTEGER, booked INTEGER, booked_deliveries INTEGER, unpriced INTEGER, barren INTEGER, barren_since INTEGER,
  input INTEGER, cache_read INTEGER, cache_write INTEGER, output INTEGER, usd REAL,
  PRIMARY KEY (family, role)
) WITHOUT ROWID;
CREATE TABLE spend_hours (
  hour INTEGER, family TEXT,
  input INTEGER, cache_read INTEGER, cache_write INTEGER, output INTEGER, usd REAL,
  PRIMARY KEY (hour, family)
) WITHOUT ROWID;

-- strikes is a JSON array of task numbers.
CREATE TABLE standings (
  family TEXT, feature TEXT, strikes TEXT, suspensions INTEGER, until INTEGER, banned INTEGER, reason TEXT,
  PRIMARY KEY (family, feature)
) WITHOUT ROWID;
CREATE TABLE seats (family TEXT PRIMARY KEY, unseated INTEGER, health TEXT, cause TEXT, until INTEGER, faults INTEGER) WITHOUT ROWID;
CREATE TABLE revocations (token TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE passed_checks (digest BLOB PRIMARY KEY) WITHOUT ROWID;

-- The ledgers. token is set on the first row of each act that must be traced to one.
CREATE TABLE events (
  seq INTEGER PRIMARY KEY CHECK (seq > 0), at INTEGER, task_id INTEGER, kind TEXT, family TEXT,
  stage TEXT, claim_id INTEGER, commit_id TEXT, token TEXT, note TEXT
);
CREATE INDEX events_task ON events (task_id);
CREATE INDEX events_token ON events (family, token, at) WHERE token IS NOT NULL;
CREATE TABLE spend (
  id INTEGER PRIMARY KEY CHECK (id > 0), at INTEGER, task_id INTEGER, claim_id INTEGER, worker TEXT, family TEXT, role TEXT,
  input INTEGER, cache_read INTEGER, cache_write INTEGER, output INTEGER, usd REAL
);
CREATE INDEX spend_claim ON spend (claim_id);
CREATE TABLE empty_sweeps (
  id INTEGER PRIMARY KEY CHECK (id > 0), at INTEGER, worker TEXT, family TEXT,
  input INTEGER, cache_read INTEGER, cache_write INTEGER, output INTEGER, usd REAL
);
CREATE TABLE governance_log (
  id INTEGER PRIMARY KEY CHECK (id > 0), at INTEGER, actor TEXT, action TEXT, family TEXT, feature TEXT, reason TEXT
);
CREATE TABLE audit_log (
  id INTEGER PRIMARY KEY CHECK (id > 0), at INTEGER, actor TEXT, family TEXT, kind TEXT, task_id INTEGER, note TEXT
);
CREATE TABLE operator_log (
  id INTEGER PRIMARY KEY CHECK (id > 0), at INTEGER, family TEXT, action TEXT, token TEXT, note TEXT
);
CREATE TABLE credentials (
  id INTEGER PRIMARY KEY CHECK (id > 0), at INTEGER, token TEXT UNIQUE, family TEXT, role TEXT, features TEXT, expires_at INTEGER
);

-- The triggers that every verb meets raise FAIL, and its inserts say OR FAIL. That
-- refuses the row as ABORT does, but needs no copy of each page that it changes.

-- The empty-sweep rule.
CREATE TRIGGER events_name_a_task BEFORE INSERT ON events
WHEN NOT EXISTS (SELECT 1 FROM tasks WHERE id = NEW.task_id)
BEGIN SELECT RAISE(FAIL, 'an event must name a task'); END;
CREATE TRIGGER spend_needs_a_claim BEFORE INSERT ON spend
WHEN NOT EXISTS (SELECT 1 FROM claims WHERE id = NEW.claim_id AND task_id = NEW.task_id AND worker = NEW.worker)
BEGIN SELECT RAISE(ABORT, 'spend on a task needs a claim of that task by that worker'); END;

-- Tasks and claims change but never go. REPLACE skips delete triggers, and so does
-- UPDATE OR REPLACE, so every unique key is guarded on insert and on update.
CREATE TRIGGER tasks_no_delete BEFORE DELETE ON tasks BEGIN SELECT RAISE(ABORT, 'tasks are never deleted'); END;
CREATE TRIGGER tasks_no_replace BEFORE INSERT ON tasks
WHEN EXISTS (SELECT 1 FROM tasks WHERE id = NEW.id) OR NEW.key IS NOT NULL AND EXISTS (SELECT 1 FROM tasks WHERE key = NEW.key)
BEGIN SELECT RAISE(FAIL, 'tasks are never replaced'); END;
CREATE TRIGGER tasks_keep_keys BEFORE UPDATE OF id, rowid, oid, _rowid_, uuid, key ON tasks
BEGIN SELECT RAISE(ABORT, 'the keys of a task never change'); END;
CREATE TRIGGER claims_no_delete BEFORE DELETE ON claims BEGIN SELECT RAISE(ABORT, 'claims are never deleted'); END;
CREATE TRIGGER claims_no_replace BEFORE INSERT ON claims WHEN EXISTS (SELECT 1 FROM claims WHERE id = NEW.id)
BEGIN SELECT RAISE(FAIL, 'claims are never replaced'); END;
CREATE TRIGGER claims_keep_keys BEFORE UPDATE OF id, rowid, oid, _rowid_, task_id, worker, family, role ON claims
BEGIN SELECT RAISE(ABORT, 'the owner of a claim never changes'); END;

-- Ledgers are append-only.
CREATE TRIGGER events_no_update BEFORE UPDATE ON events BEGIN SELECT RAISE(ABORT, 'events is append-only'); END;
CREATE TRIGGER events_no_delete BEFORE DELETE ON events BEGIN SELECT RAISE(ABORT, 'events is append-only'); END;
CREATE TRIGGER events_no_replace BEFORE INSERT ON events WHEN EXISTS (SELECT 1 FROM events WHERE seq = NEW.seq)
BEGIN SELECT RAISE(FAIL, 'events is append-only'); END;
CREATE TRIGGER spend_no_update BEFORE UPDATE ON spend BEGIN SELECT RAISE(ABORT, 'spend is append-only'); END;
CREATE TRIGGER spend_no_delete BEFORE DELETE ON spend BEGIN SELECT RAISE(ABORT, 'spend is append-only'); END;
CREATE TRIGGER spend_no_replace BEFORE INSERT ON spend WHEN EXISTS (SELECT 1 FROM spend WHERE id = NEW.id)
BEGIN SELECT RAISE(ABORT, 'spend is append-only'); END;
CREATE TRIGGER empty_sweeps_no_update BEFORE UPDATE ON empty_sweeps BEGIN SELECT RAISE(ABORT, 'empty_sweeps is append-only'); END;
CREATE TRIGGER empty_sweeps_no_delete BEFORE DELETE ON empty_sweeps BEGIN SELECT RAISE(ABORT, 'empty_sweeps is append-only'); END;
CREATE TRIGGER empty_sweeps_no_replace BEFORE INSERT ON empty_sweeps WHEN EXISTS (SELECT 1 FROM empty_sweeps WHERE id = NEW.id)
BEGIN SELECT RAISE(ABORT, 'empty_sweeps is append-only'); END;
CREATE TRIGGER governance_log_no_update BEFORE UPDATE ON governance_log BEGIN SELECT RAISE(ABORT, 'governance_log is append-only'); END;
CREATE TRIGGER governance_log_no_delete BEFORE DELETE ON governance_log BEGIN SELECT RAISE(ABORT, 'governance_log is append-only'); END;
CREATE TRIGGER governance_log_no_replace BEFORE INSERT ON governance_log WHEN EXISTS (SELECT 1 FROM governance_log WHERE id = NEW.id)
BEGIN SELECT RAISE(ABORT, 'governance_log is append-only'); END;
CREATE TRIGGER audit_log_no_update BEFORE UPDATE ON audit_log BEGIN SELECT RAISE(ABORT, 'audit_log is append-only'); END;
CREATE TRIGGER audit_log_no_delete BEFORE DELETE ON audit_log BEGIN SELECT RAISE(ABORT, 'audit_log is append-only'); END;
CREATE TRIGGER audit_log_no_replace BEFORE INSERT ON audit_log WHEN EXISTS (SELECT 1 FROM audit_log WHERE id = NEW.id)
BEGIN SELECT RAISE(ABORT, 'audit_log is append-only'); END;
CREATE TRIGGER operator_log_no_update BEFORE UPDATE ON operator_log BEGIN SELECT RAISE(ABORT, 'operator_log is append-only'); END;
CREATE TRIGGER operator_log_no_delete BEFORE DELETE ON operator_log BEGIN SELECT RAISE(ABORT, 'operator_log is append-only'); END;
CREATE TRIGGER operator_log_no_replace BEFORE INSERT ON operator_log WHEN EXISTS (SELECT 1 FROM operator_log WHERE id = NEW.id)
BEGIN SELECT RAISE(ABORT, 'operator_log is append-only'); END;
CREATE TRIGGER credentials_no_update BEFORE UPDATE ON credentials BEGIN SELECT RAISE(ABORT, 'credentials is append-only'); END;
CREATE TRIGGER credentials_no_delete BEFORE DELETE ON credentials BEGIN SELECT RAISE(ABORT, 'credentials is append-only'); END;
CREATE TRIGGER credentials_no_replace BEFORE INSERT ON credentials WHEN EXISTS (SELECT 1 FROM credentials WHERE id = NEW.id OR token = NEW.token)
BEGIN SELECT RAISE(ABORT, 'credentials is append-only'); END;
