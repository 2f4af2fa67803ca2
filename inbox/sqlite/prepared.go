package sqlite

import (
	"context"
	"database/sql/driver"
	"errors"
)

// cachingConnector makes connections that keep every statement prepared, as
// pgx does for PostgreSQL. Parsing costs more than running the inbox's
// statements, and they are a fixed set.
type cachingConnector struct {
	driver.Connector

	// interruptible has a statement end with its context, which costs a goroutine
	// each time. One that holds the write lock is short, and runs to its end.
	interruptible bool
}

func (c cachingConnector) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := c.Connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	return &cachingConn{conn.(sqliteConn), c.interruptible, make(map[string]keptStmt)}, nil
}

// sqliteConn leaves out the driver's direct Exec and Query, so that
// database/sql goes through Prepare.
type sqliteConn interface {
	driver.Conn
	driver.SessionResetter
	driver.Validator
}

type cachingConn struct {
	sqliteConn
	interruptible bool
	prepared      map[string]keptStmt
}

func (c *cachingConn) Prepare(query string) (driver.Stmt, error) {
	if _, ok := c.prepared[query]; !ok {
		stmt, err := c.sqliteConn.Prepare(query)
		if err != nil {
			return nil, err
		}
		c.prepared[query] = keptStmt{stmt.(sqliteStmt), c.interruptible}
	}
	return c.prepared[query], nil
}

func (c *cachingConn) Close() (err error) {
	for _, stmt := range c.prepared {
		err = errors.Join(err, stmt.sqliteStmt.Close())
	}
	return errors.Join(err, c.sqliteConn.Close())
}

type sqliteStmt interface {
	driver.Stmt
	driver.StmtExecContext
	driver.StmtQueryContext
}

// A keptStmt stays prepared until its connection closes.
type keptStmt struct {
	sqliteStmt
	interruptible bool
}

func (keptStmt) Close() error { return nil }

func (s keptStmt) ExecContext(ctx context.Context, args []driver.NamedValue) (driver.Result, error) {
	return s.sqliteStmt.ExecContext(s.watched(ctx), args)
}

func (s keptStmt) QueryContext(ctx context.Context, args []driver.NamedValue) (driver.Rows, error) {
	return s.sqliteStmt.QueryContext(s.watched(ctx), args)
}

func (s keptStmt) watched(ctx context.Context) context.Context {
	if s.interruptible {
		return ctx
	}
	return context.Background()
}
