package sqldb

import (
	"context"
	"database/sql"
	"slices"
)

// A Session runs statements, within a transaction or each alone.
type Session struct {
	ctx context.Context
	db  *DB
	tx  *transaction // nil outside one
}

type transaction struct {
	conn   *sql.Conn
	queued []Statement
}

// A Statement is spelled, and ready to send.
type Statement struct {
	SQL  string
	Args []any

	// At most one is set: Row is called for each row of the result, and Changed
	// is increased by the number of rows that the statement changed.
	Row     func(Scan) error
	Changed *int
}

// Scan copies the current row's columns to dest, as [sql.Rows.Scan] does.
type Scan func(dest ...any) error

// Into returns a row callback that scans into dest. With no row, dest is left as it is.
func Into(dest ...any) func(Scan) error {
	return func(scan Scan) error { return scan(dest...) }
}

// IntoSet returns a row callback that adds a one-column row to set.
func IntoSet[T comparable](set map[T]bool) func(Scan) error {
	return func(scan Scan) error {
		var member T
		err := scan(&member)
		set[member] = true
		return err
	}
}

// Exec runs a statement and returns how many rows it changed.
func (s Session) Exec(statement string, args ...any) (changed int, err error) {
	err = s.send(Statement{SQL: s.db.spell(statement, 0), Args: args, Changed: &changed})
	return changed, err
}

// Query runs a statement and calls row for each row of its result.
func (s Session) Query(statement string, row func(Scan) error, args ...any) error {
	return s.send(Statement{SQL: s.db.spell(statement, 0), Args: args, Row: row})
}

// Queue is [Session.Exec] for a transaction's statement whose result is not
// needed. It goes with the next one whose result is, or with the commit, in one
// round trip where the driver allows, and its failure is that one's.
func (s Session) Queue(statement string, args ...any) {
	s.tx.queued = append(s.tx.queued, Statement{SQL: s.db.spell(statement, 0), Args: args})
}

// ExecWith is [Session.Exec] for a statement that also reads rows, as the table
// "r". It may be run on one part of the rows at a time, and with none it is not run.
func (s Session) ExecWith(rows Rows, statement string, args ...any) (changed int, err error) {
	err = s.send(s.with(rows, Statement{SQL: statement, Args: args, Changed: &changed})...)
	return changed, err
}

// QueryWith is to [Session.Query] what [Session.ExecWith] is to Exec.
func (s Session) QueryWith(rows Rows, statement string, row func(Scan) error, args ...any) error {
	return s.send(s.with(rows, Statement{SQL: statement, Args: args, Row: row})...)
}

// QueueWith is to [Session.Queue] what [Session.ExecWith] is to Exec.
func (s Session) QueueWith(rows Rows, statement string, args ...any) {
	s.tx.queued = append(s.tx.queued, s.with(rows, Statement{SQL: statement, Args: args})...)
}

// QueueQueryWith is [Session.QueryWith] for a result that is not needed until
// after the commit.
func (s Session) QueueQueryWith(rows Rows, statement string, row func(Scan) error) {
	s.tx.queued = append(s.tx.queued, s.with(rows, Statement{SQL: statement, Row: row})...)
}

func (s Session) with(rows Rows, unspelled Statement) (parts []Statement) {
	if len(rows.Values) == 0 {
		return nil
	}
	for table, cells := range s.db.Table(rows) {
		part := unspelled
		part.SQL = "WITH r(" + rows.Columns + ") AS (" + table + ") " + s.db.spell(unspelled.SQL, len(cells))
		part.Args = append(slices.Clip(cells), unspelled.Args...)
		parts = append(parts, part)
	}
	return parts
}

func (s Session) send(statements ...Statement) error {
	if len(statements) == 0 {
		return nil
	}
	if s.tx == nil && s.db.Pipeline != nil {
		conn, err := s.db.Reader.Conn(s.ctx)
		if err != nil {
			return err
		}
		defer conn.Close()
		return s.db.Pipeline(s.ctx, conn, append([]Statement{{SQL: s.db.BeginRead}}, statements...))
	}
	var conn connection = s.db.Reader
	if s.tx != nil {
		conn, statements, s.tx.queued = s.tx.conn, append(s.tx.queued, statements...), nil
		if len(statements) > 1 && s.db.Pipeline != nil {
			return s.db.Pipeline(s.ctx, s.tx.conn, statements)
		}
	}
	for _, statement := range statements {
		if err := statement.run(s.ctx, conn); err != nil {
			return err
		}
	}
	return nil
}

type connection interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

func (s Statement) run(ctx context.Context, conn connection) error {
	if s.Row == nil {
		result, err := conn.ExecContext(ctx, s.SQL, s.Args...)
		if err == nil && s.Changed != nil {
			// Some drivers have no count for DDL, and no caller wants one there.
			changed, _ := result.RowsAffected()
			*s.Changed += int(changed)
		}
		return err
	}
	rows, err := conn.QueryContext(ctx, s.SQL, s.Args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := s.Row(rows.Scan); err != nil {
			return err
		}
	}
	return rows.Err()
}
