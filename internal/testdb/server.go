package testdb

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
)

// A Server is a running PostgreSQL.
type Server struct {
	// URL reaches its first database, as a user who can create more.
	URL string

	home  *home
	pgCtl string
}

// Start makes a server on a free loopback port, with PostgreSQL's defaults but
// for the settings, such as "shared_buffers=256MB". It lasts until
// [Server.Stop] or the end of this process.
func Start(settings ...string) (*Server, error) {
	initdb, err := findProgram("initdb", "/usr/lib/postgresql/*/bin")
	if err != nil {
		return nil, fmt.Errorf("%w: install PostgreSQL, or put a server's URL in BACKSTOP_TEST_POSTGRES", err)
	}
	s := &Server{pgCtl: filepath.Join(filepath.Dir(initdb), "pg_ctl")}
	if s.home, err = newHome(`read _; "$1" stop -D data -m immediate`, s.pgCtl); err != nil {
		return nil, err
	}
	if err := s.create(initdb, settings); err != nil {
		return nil, errors.Join(err, s.Stop())
	}
	return s, nil
}

func (s *Server) create(initdb string, settings []string) error {
	password := rand.Text()
	if err := s.home.write("password", password); err != nil {
		return err
	}
	err := s.home.run(initdb, "-D", "data", "-U", "backstop", "--pwfile=password", "--auth=password",
		"--no-sync", "--encoding=UTF8", "--locale=C")
	if err != nil {
		return err
	}
	// Another program may take the port before the server does.
	for range 3 {
		var port string
		if port, err = freePort(); err != nil {
			return err
		}
		s.URL = "postgres://backstop:" + password + "@127.0.0.1:" + port + "/postgres?sslmode=disable"
		config := "listen_addresses='127.0.0.1'\nunix_socket_directories=''\nport=" + port + "\n" + strings.Join(settings, "\n") + "\n"
		if err = s.home.write("data/postgresql.auto.conf", config); err != nil {
			return err
		}
		if err = s.control("start"); err == nil {
			return nil
		}
	}
	return err
}

func (s *Server) control(args ...string) error {
	if err := s.home.run(s.pgCtl, append(args, "-D", "data", "-l", "log", "-w")...); err != nil {
		log, _ := os.ReadFile(filepath.Join(s.home.dir, "log"))
		return fmt.Errorf("%w\n%s", err, log[max(0, len(log)-2000):])
	}
	return nil
}

// Restart ends the server as a crash would, and returns once it has recovered.
func (s *Server) Restart() error { return s.control("restart", "-m", "immediate") }

// Stop ends the server and removes its files.
func (s *Server) Stop() error { return s.home.close() }

// CreateDB returns a new, empty database.
func (s *Server) CreateDB(ctx context.Context) (DB, error) {
	location, err := url.Parse(s.URL)
	if err != nil || !(DB{s.URL}).IsPostgres() {
		return DB{}, errors.New("BACKSTOP_TEST_POSTGRES must be a postgres:// URL")
	}
	name := "backstop_test_" + strings.ToLower(rand.Text())
	location.Path = "/" + name
	return DB{location.String()}, s.exec(ctx, "CREATE DATABASE "+name+" TEMPLATE template0")
}

// DB returns a new, empty database that is dropped when the test ends.
func (s *Server) DB(t testing.TB) DB {
	t.Helper()
	db, err := s.CreateDB(t.Context())
	need(t, err)
	config, err := pgx.ParseConfig(db.Location)
	need(t, err)
	t.Cleanup(func() {
		need(t, s.exec(context.WithoutCancel(t.Context()), "DROP DATABASE "+config.Database+" WITH (FORCE)"))
	})
	return db
}

func (s *Server) exec(ctx context.Context, statement string) error {
	conn, err := pgx.Connect(ctx, s.URL)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, statement)
	return err
}

func freePort() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	defer listener.Close()
	_, port, err := net.SplitHostPort(listener.Addr().String())
	return port, err
}
