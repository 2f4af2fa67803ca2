package testdb

import (
	"errors"
	"io/fs"
	"os"
	"testing"
)

func TestServerKeepsDataOverARestartAndLeavesNothing(t *testing.T) {
	server, err := Start("fsync=off")
	need(t, err)
	need(t, server.exec(t.Context(), "CREATE TABLE kept (n int)"))
	need(t, server.Restart())
	need(t, server.exec(t.Context(), "SELECT FROM kept"))

	need(t, server.Stop())
	if _, err := os.Stat(server.home.dir); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the server's folder is still there: %v", err)
	}
	if server.exec(t.Context(), "SELECT 1") == nil {
		t.Error("the server still answers")
	}
}

func TestEachDatabaseIsEmpty(t *testing.T) {
	for range 2 {
		Each(t, func(t *testing.T, db DB) {
			_, err := db.SQL(t).ExecContext(t.Context(), "CREATE TABLE first (n int)")
			need(t, err)
		})
	}
}

func TestPgBouncerReachesTheSameDatabase(t *testing.T) {
	db := Postgres(t)
	_, err := db.SQL(t).ExecContext(t.Context(), "CREATE TABLE direct (n int)")
	need(t, err)
	_, err = PgBouncer(t, db).SQL(t).ExecContext(t.Context(), "SELECT FROM direct")
	need(t, err)
}
