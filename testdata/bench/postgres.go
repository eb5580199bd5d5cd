package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

// postgres is a server of our own, on loopback.
type postgres struct {
	*daemon
	address, version string
}

func postgresPrograms(ctx context.Context) (string, error) {
	places, _ := filepath.Glob("/usr/lib/postgresql/*/bin") // the pattern is valid
	if out, err := outputOf(command(ctx, ".", nil, "pg_config", "--bindir")); err == nil {
		places = append([]string{strings.TrimSpace(string(out))}, places...)
	}
	for _, dir := range places {
		if _, err := os.Stat(filepath.Join(dir, "initdb")); err == nil {
			return dir, nil
		}
	}
	return "", errors.New("PostgreSQL's server is not installed; on Debian, run apt-get install postgresql")
}

// unprivileged gives the paths to the user nobody if we are root, whom PostgreSQL refuses.
func (b *bench) unprivileged(paths ...string) (*syscall.Credential, error) {
	if os.Geteuid() != 0 {
		return nil, nil
	}
	nobody, err := user.Lookup("nobody")
	if err != nil {
		return nil, err
	}
	var who syscall.Credential
	_, err = fmt.Sscan(nobody.Uid+" "+nobody.Gid, &who.Uid, &who.Gid)
	for _, path := range paths {
		err = errors.Join(err, os.Chown(path, int(who.Uid), int(who.Gid)))
	}
	return &who, errors.Join(err, os.Chmod(b.dir, 0o711))
}

func (b *bench) startPostgres(ctx context.Context) (*postgres, error) {
	programs, err := postgresPrograms(ctx)
	if err != nil {
		return nil, err
	}
	dir, password := filepath.Join(b.dir, "postgres"), rand.Text()
	passwordFile := filepath.Join(dir, "password")
	if err := errors.Join(os.Mkdir(dir, 0o700), os.WriteFile(passwordFile, []byte(password), 0o600)); err != nil {
		return nil, err
	}
	who, err := b.unprivileged(dir, passwordFile)
	if err != nil {
		return nil, err
	}
	run := func(ctx context.Context, name string, args ...string) *exec.Cmd {
		cmd := command(ctx, dir, []string{"LC_ALL=C"}, append([]string{filepath.Join(programs, name), "-D", "data"}, args...)...)
		cmd.SysProcAttr.Credential, cmd.SysProcAttr.Pdeathsig = who, syscall.SIGQUIT // its immediate shutdown
		return cmd
	}
	if _, err := outputOf(run(ctx, "initdb", "--username=bench", "--auth=scram-sha-256", "--pwfile="+passwordFile)); err != nil {
		return nil, err
	}
	port, err := freePort()
	if err != nil {
		return nil, err
	}
	// Commits are synced with fdatasync, as the board's are. No checkpoint falls inside
	// a run. The table is always nearly empty, which would tempt the planner to scan it
	// with all its dead rows, and a bitmap scan would never mark those in the index.
	d, err := startDaemon(run(context.WithoutCancel(ctx), "postgres", "--listen_addresses=127.0.0.1", "--port="+port, "--unix_socket_directories=",
		"--fsync=on", "--synchronous_commit=on", "--wal_sync_method=fdatasync", "--wal_level=minimal", "--max_wal_senders=0",
		"--shared_buffers=256MB", "--max_wal_size=4GB", "--checkpoint_timeout=1h",
		"--jit=off", "--enable_seqscan=off", "--enable_bitmapscan=off", "--plan_cache_mode=force_generic_plan"), filepath.Join(dir, "log"))
	if err != nil {
		return nil, err
	}
	server := &postgres{daemon: d, address: fmt.Sprintf("postgres://bench:%s@127.0.0.1:%s/postgres?sslmode=disable", password, port)}
	if err := d.await(ctx, func() (bool, error) { return strings.Contains(d.printed(), "ready to accept connections"), nil }); err != nil {
		d.stop()
		return nil, err
	}
	return server, nil
}

func freePort() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port), listener.Close()
}

// pgQueue is the leanest queue that PostgreSQL's manual suggests for SKIP LOCKED:
// one statement a call, which pgx prepares once for each connection, and no history.
type pgQueue struct{ pool *pgxpool.Pool }

// pgConnections is enough for commits to share a sync, and few enough not to crowd the cores.
const pgConnections = 16

func (p *postgres) open(ctx context.Context, callers int) (queue, error) {
	pool, err := pgxpool.New(ctx, fmt.Sprintf("%s&pool_max_conns=%d&pool_min_conns=%[2]d", p.address, min(callers, pgConnections)))
	if err != nil {
		return nil, err
	}
	_, err = pool.Exec(ctx, `
		DROP TABLE IF EXISTS jobs;
		CREATE TABLE jobs (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, title text NOT NULL, priority int NOT NULL DEFAULT 0, lease_until timestamptz);
		CREATE INDEX ON jobs (priority DESC, id) WHERE lease_until IS NULL`)
	if err == nil {
		err = pool.QueryRow(ctx, `SELECT split_part(current_setting('server_version'), ' ', 1)`).Scan(&p.version)
	}
	// Logging in takes longer than the warming up does.
	var conns []*pgxpool.Conn
	for err == nil && len(conns) < int(pool.Config().MaxConns) {
		var conn *pgxpool.Conn
		if conn, err = pool.Acquire(ctx); err == nil {
			conns = append(conns, conn)
		}
	}
	for _, conn := range conns {
		conn.Release()
	}
	if err != nil {
		pool.Close()
		return nil, err
	}
	return pgQueue{pool}, nil
}

func (q pgQueue) add(ctx context.Context) error {
	_, err := q.pool.Exec(ctx, `INSERT INTO jobs (title) VALUES ($1)`, payload)
	return err
}

func (q pgQueue) claim(ctx context.Context, _ int) (id string, err error) {
	err = q.pool.QueryRow(ctx, `
		UPDATE jobs SET lease_until = now() + interval '30 minutes'
		WHERE id = (SELECT id FROM jobs WHERE lease_until IS NULL ORDER BY priority DESC, id LIMIT 1 FOR UPDATE SKIP LOCKED)
		RETURNING id::text, title`).Scan(&id, new(string))
	if errors.Is(err, pgx.ErrNoRows) {
		return "", nil
	}
	return id, err
}

func (q pgQueue) finish(ctx context.Context, _ int, id string) error {
	_, err := q.pool.Exec(ctx, `DELETE FROM jobs WHERE id = $1 AND lease_until IS NOT NULL`, id)
	return err
}

func (q pgQueue) audit(ctx context.Context, _ int) error {
	return expectRow(q.pool.QueryRow(ctx, `SELECT count(*) FROM jobs`), "the number left", 0)
}

func (q pgQueue) close() { q.pool.Close() }
