package sqlite

import (
	"context"
	"database/sql/driver"
	"errors"
)

// cachingConnector makes connections that keep every statement prepared, as
// pgx does for PostgreSQL. Parsing costs more than running the inbox's
// statements, and they are a fixed set.
type cachingConnector struct{ driver.Connector }

func (c cachingConnector) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := c.Connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	return &cachingConn{conn.(sqliteConn), make(map[string]keptStmt)}, nil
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
	prepared map[string]keptStmt
}

func (c *cachingConn) Prepare(query string) (driver.Stmt, error) {
	if _, ok := c.prepared[query]; !ok {
		stmt, err := c.sqliteConn.Prepare(query)
		if err != nil {
			return nil, err
		}
		c.prepared[query] = keptStmt{stmt.(sqliteStmt)}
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
type keptStmt struct{ sqliteStmt }

func (keptStmt) Close() error { return nil }

// ExecContext and QueryContext run to the end: a statement that holds the
// write lock is short, and watching ctx costs a goroutine each time.
func (s keptStmt) ExecContext(_ context.Context, args []driver.NamedValue) (driver.Result, error) {
	return s.sqliteStmt.ExecContext(context.Background(), args)
}

func (s keptStmt) QueryContext(_ context.Context, args []driver.NamedValue) (driver.Rows, error) {
	return s.sqliteStmt.QueryContext(context.Background(), args)
}
