package inbox

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
)

// ErrLeaseLost means that the work is no longer this process's to do: another
// has taken it or is about to. It is the cause with which a context ends then.
var ErrLeaseLost = errors.New("the lease was lost")

// A Tx is the caller's open transaction, such as a [*sql.Tx].
type Tx interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
}

// Complete marks the event that a handler was given as done, inside the
// handler's own transaction on the inbox's database. The handler's writes and
// the mark then commit together or not at all, so they take effect exactly once.
//
// If it returns an error, roll back. The error is [ErrLeaseLost] when the event
// is already finished or another process has taken it.
func Complete(ctx context.Context, tx Tx, ev Event) error {
	if ev.token == 0 {
		return errors.New("only the Event that a handler was given can be completed")
	}
	// Only the event's row is locked, so deliveries and renewals do not wait for tx.
	result, err := tx.ExecContext(ctx, `UPDATE backstop_events
		SET state = 'done', finished_at = $1, attempts = $2, late = $3, retry_at = 0
		WHERE seq = $4 AND finished_at = 0 AND (SELECT token FROM backstop_queue WHERE subject = $5) = $6`,
		ev.claimedAt, ev.Attempts, ev.Late, ev.seq, ev.Subject, ev.token)
	var changed int64
	if err == nil {
		changed, err = result.RowsAffected()
	}
	if err == nil && changed == 0 {
		err = ErrLeaseLost
	}
	if err != nil {
		return fmt.Errorf("completing event %q: %w", ev.ID, err)
	}
	return nil
}
