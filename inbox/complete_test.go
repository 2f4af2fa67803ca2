package inbox_test

import (
	"context"
	"database/sql"
	"fmt"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/backstop/backstop/inbox"
	"github.com/backstop/backstop/inbox/postgres"
	"github.com/backstop/backstop/internal/testdb"
)

// The table has no unique key, so an effect that happened twice shows.
const (
	createEffects = "CREATE TABLE effects (id text NOT NULL)"
	insertEffect  = "INSERT INTO effects VALUES ($1)"
)

// An effect writes a row and completes ev in one transaction, which ends by
// rolling back if instead is an error.
type effect func(ctx context.Context, ev inbox.Event, instead error) error

func sqlEffect(db *sql.DB) effect {
	return func(ctx context.Context, ev inbox.Event, instead error) error {
		tx, err := db.BeginTx(ctx, nil)
		if err != nil {
			return err
		}
		defer func() { _ = tx.Rollback() }()
		if _, err := tx.ExecContext(ctx, insertEffect, ev.ID); err != nil {
			return err
		}
		if err := inbox.Complete(ctx, tx, ev); err != nil {
			return err
		}
		if instead != nil {
			return instead
		}
		return tx.Commit()
	}
}

func (s *suite) checkExactlyOnce(apply effect) {
	s.exec(createEffects)
	s.add(record("a"))
	s.drainWith(func(ctx context.Context, ev inbox.Event) error { return apply(ctx, ev, errDown) }, alone)
	equal(s, s.event("a").LastError, errDown.Error())
	equal(s, s.number("SELECT count(*) FROM effects"), 0)

	// Once the transaction has committed, nothing the handler does undoes it.
	s.advance(time.Minute)
	var first, second error
	tally := s.drainWith(func(ctx context.Context, ev inbox.Event) error {
		first, second = apply(ctx, ev, nil), apply(ctx, ev, nil)
		return inbox.Permanent(errDown)
	}, inbox.WorkerConfig{OnDead: func(context.Context, inbox.Event) { s.Error("OnDead was called") }})
	ok(s, first)
	is(s, second, inbox.ErrLeaseLost)
	equal(s, tally, inbox.Tally{Done: 1})
	ev := s.event("a")
	equal(s, []any{ev.State, ev.Attempts, ev.FinishedAt}, []any{inbox.StateDone, 2, s.now()})
	equal(s, s.number("SELECT count(*) FROM effects"), 1)
	contains(s, fmt.Sprint(apply(s.Context(), ev, nil)), "only the Event that a handler was given")
}

func TestCompleteCommitsWithTheHandlersWrites(t *testing.T) {
	each(t, func(s *suite) { s.checkExactlyOnce(sqlEffect(s.box.DB())) })
}

func TestCompleteThroughPgx(t *testing.T) {
	t.Parallel()
	s := newSuite(t, testdb.Postgres(t))
	conn, err := pgx.Connect(t.Context(), s.db.Location)
	ok(t, err)
	defer conn.Close(t.Context())
	s.checkExactlyOnce(func(ctx context.Context, ev inbox.Event, instead error) error {
		return pgx.BeginFunc(ctx, conn, func(tx pgx.Tx) error {
			if _, err := tx.Exec(ctx, insertEffect, ev.ID); err != nil {
				return err
			}
			if err := postgres.Complete(ctx, tx, ev); err != nil {
				return err
			}
			return instead
		})
	})
}

func TestAHandlersOpenTransactionDelaysNoDeliveryOnPostgres(t *testing.T) {
	t.Parallel()
	s := newSuite(t, testdb.Postgres(t))
	handler, calls := s.stepped()
	s.add(ordered("a", "s", 1))
	s.run(s.box, handler, inbox.WorkerConfig{})
	running := receive(t, calls)
	equal(t, s.number("SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND state = 'idle in transaction'"), 0)

	tx := s.hold("SELECT 1")
	ok(t, inbox.Complete(t.Context(), tx, running.Event))
	s.counts(2)(s.box.Add(t.Context(), ordered("a", "s", 1), ordered("b", "s", 2), record("c")))
	equal(t, receive(t, calls).ID, "c")
	ok(t, tx.Commit())
	running.result <- nil
	equal(t, receive(t, calls).ID, "b")
}
