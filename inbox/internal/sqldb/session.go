package sqldb

import (
	"context"
	"database/sql"
	"slices"
	"strings"
)

// A Session runs statements, within a transaction or each alone.
type Session struct {
	ctx  context.Context
	db   *DB
	conn interface {
		ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
		QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
	}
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
func (s Session) Exec(statement string, args ...any) (int, error) {
	return s.exec(s.db.spell(statement, 0), args)
}

// Query runs a statement and calls row for each row of its result.
func (s Session) Query(statement string, row func(Scan) error, args ...any) error {
	return s.query(s.db.spell(statement, 0), row, args)
}

// ExecWith is [Session.Exec] for a statement that also reads rows, as the table
// "r". With no rows it does nothing.
func (s Session) ExecWith(rows Rows, statement string, args ...any) (int, error) {
	total := 0
	err := s.with(rows, statement, args, func(spelled string, args []any) error {
		changed, err := s.exec(spelled, args)
		total += changed
		return err
	})
	return total, err
}

// QueryWith is to [Session.Query] what [Session.ExecWith] is to Exec. The
// statement may be run on one part of the rows at a time.
func (s Session) QueryWith(rows Rows, statement string, row func(Scan) error, args ...any) error {
	return s.with(rows, statement, args, func(spelled string, args []any) error {
		return s.query(spelled, row, args)
	})
}

func (s Session) with(rows Rows, statement string, args []any, run func(string, []any) error) error {
	if len(rows.Values) == 0 {
		return nil
	}
	for table, cells := range s.db.Table(rows) {
		spelled := "WITH r(" + rows.Columns + ") AS (" + table + ") " + s.db.spell(statement, len(cells))
		if err := run(spelled, append(slices.Clip(cells), args...)); err != nil {
			return err
		}
	}
	return nil
}

func (s Session) exec(spelled string, args []any) (int, error) {
	result, err := s.conn.ExecContext(s.ctx, spelled, args...)
	if err != nil {
		return 0, err
	}
	// Some drivers have no count for BEGIN or DDL, and no caller wants one there.
	changed, _ := result.RowsAffected()
	return int(changed), nil
}

func (s Session) query(spelled string, row func(Scan) error, args []any) error {
	rows, err := s.conn.QueryContext(s.ctx, spelled, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := row(rows.Scan); err != nil {
			return err
		}
	}
	return rows.Err()
}

// Rows is a table of parameters, which lets one statement serve many events.
type Rows struct {
	Columns string // names, separated by commas
	Values  []any  // row after row; each a string, int64, bool or []byte
}

// Add appends one row.
func (r *Rows) Add(values ...any) { r.Values = append(r.Values, values...) }

// Width is the number of columns.
func (r Rows) Width() int { return strings.Count(r.Columns, ",") + 1 }

// Keys returns a table with the one column "key", taken from each item.
func Keys[T any, K string | int64](items []T, key func(T) K) Rows {
	rows := Rows{Columns: "key", Values: make([]any, len(items))}
	for i, item := range items {
		rows.Values[i] = key(item)
	}
	return rows
}
