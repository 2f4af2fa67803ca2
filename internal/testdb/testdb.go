// Package testdb gives tests real, throwaway databases.
//
// PostgreSQL is the server whose URL is in BACKSTOP_TEST_POSTGRES, or else one
// made with the machine's own initdb when a test first asks. That one is stopped
// and removed when the test binary ends, however it ends, so no TestMain is
// needed. Where there is neither, the test is skipped, or with
// BACKSTOP_TEST_REQUIRE=1 it fails.
package testdb

import (
	"context"
	"database/sql"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/backstop/backstop/inbox"
	"github.com/backstop/backstop/inbox/postgres"
	"github.com/backstop/backstop/inbox/sqlite"
)

// ErrUnavailable means that the machine lacks a program that a test needs.
var ErrUnavailable = errors.New("not available")

// A DB is a database that a test has to itself.
type DB struct {
	// Location is a SQLite path or a postgres:// URL, as BACKSTOP_DB takes it.
	Location string
}

// Each runs test as the subtests "sqlite" and "postgres", on an empty database each.
func Each(t *testing.T, test func(t *testing.T, db DB)) {
	t.Helper()
	t.Run("sqlite", func(t *testing.T) { test(t, SQLite(t)) })
	t.Run("postgres", func(t *testing.T) { test(t, Postgres(t)) })
}

// SQLite returns a path where there is no file yet.
func SQLite(t testing.TB) DB { return DB{filepath.Join(t.TempDir(), "backstop.db")} }

var shared = sync.OnceValues(func() (*Server, error) {
	if url := strings.TrimSpace(os.Getenv("BACKSTOP_TEST_POSTGRES")); url != "" {
		return &Server{URL: url}, nil
	}
	return Start("fsync=off", "max_connections=200")
})

// Postgres returns an empty database on the test binary's shared server, which
// does not wait for the disk. To measure speed, use [Private] or [Start].
func Postgres(t testing.TB) DB {
	t.Helper()
	server, err := shared()
	need(t, err)
	return server.DB(t)
}

// Private starts a server, as [Start] does, that is stopped when the test ends.
func Private(t testing.TB, settings ...string) *Server {
	t.Helper()
	server, err := Start(settings...)
	need(t, err)
	t.Cleanup(func() { need(t, server.Stop()) })
	return server
}

func need(t testing.TB, err error) {
	t.Helper()
	if errors.Is(err, ErrUnavailable) && os.Getenv("BACKSTOP_TEST_REQUIRE") != "1" {
		t.Skip(err)
	}
	if err != nil {
		t.Fatal(err)
	}
}

// IsPostgres reports which of the two databases this is.
func (db DB) IsPostgres() bool {
	return strings.HasPrefix(db.Location, "postgres://") || strings.HasPrefix(db.Location, "postgresql://")
}

// Connect opens or creates the inbox, for code that has no test at hand.
func (db DB) Connect(ctx context.Context, options ...inbox.Option) (*inbox.Inbox, error) {
	if db.IsPostgres() {
		return postgres.Open(ctx, db.Location, options...)
	}
	return sqlite.Open(ctx, db.Location, options...)
}

// Open opens or creates the inbox until the test ends. By default it logs to the test.
func (db DB) Open(t testing.TB, options ...inbox.Option) *inbox.Inbox {
	t.Helper()
	logger := inbox.WithLogger(slog.New(slog.NewTextHandler(t.Output(), nil)))
	box, err := db.Connect(t.Context(), append([]inbox.Option{logger}, options...)...)
	need(t, err)
	t.Cleanup(func() { _ = box.Close() })
	return box
}

// SQL opens a plain pool until the test ends. It makes no inbox.
func (db DB) SQL(t testing.TB) *sql.DB {
	t.Helper()
	driver, source := "sqlite", db.Location+"?_busy_timeout=30000&_txlock=immediate"
	if db.IsPostgres() {
		driver, source = "pgx", db.Location
	}
	pool, err := sql.Open(driver, source)
	need(t, err)
	t.Cleanup(func() { _ = pool.Close() })
	return pool
}
