package testdb

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
)

// With few server connections, taken in turn, session state is sure to go astray.
const bouncerConfig = `[databases]
* = host=%s port=%d
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %s
unix_socket_dir =
auth_type = plain
auth_file = users
logfile = log
pool_mode = transaction
default_pool_size = 4
server_round_robin = 1
`

// PgBouncer returns db as seen through PgBouncer in transaction mode, with four
// server connections, until the test ends.
func PgBouncer(t testing.TB, db DB) DB {
	t.Helper()
	program, err := findProgram("pgbouncer", "/usr/sbin")
	need(t, err)
	server, err := pgx.ParseConfig(db.Location)
	need(t, err)
	port, err := freePort()
	need(t, err)

	// The first line of input says that the files are written.
	home, err := newHome(`read _ && { "$1" config & read _; kill $!; wait; }`, program)
	need(t, err)
	t.Cleanup(func() { need(t, home.close()) })
	need(t, home.write("users", fmt.Sprintf("%q %q\n", server.User, server.Password)))
	need(t, home.write("config", fmt.Sprintf(bouncerConfig, server.Host, server.Port, port)))
	_, err = fmt.Fprintln(home.lifeline)
	need(t, err)

	location := url.URL{
		Scheme: "postgres", User: url.UserPassword(server.User, server.Password),
		Host: "127.0.0.1:" + port, Path: "/" + server.Database, RawQuery: "sslmode=disable",
	}
	pooled := &Server{URL: location.String()}
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(10 * time.Millisecond) {
		if err = pooled.exec(t.Context(), "SELECT 1"); err == nil {
			return DB{pooled.URL}
		}
		if time.Now().After(deadline) {
			log, _ := os.ReadFile(filepath.Join(home.dir, "log"))
			t.Fatalf("PgBouncer did not start: %v\n%s", err, log)
		}
	}
}
