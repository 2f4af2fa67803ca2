package main

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/backstop/backstop/client/rapideye"
	"github.com/backstop/backstop/examples/internal/stage"
	"github.com/backstop/backstop/inbox"
	"github.com/backstop/backstop/internal/testdb"
	"github.com/backstop/backstop/sandbox"
	"github.com/backstop/backstop/webhook"
)

func TestPaysEachCleaningOnceAndLeavesTheDatabaseAsItWas(t *testing.T) {
	db := testdb.Postgres(t)
	realInbox := db.Open(t)

	t.Run("play", func(t *testing.T) {
		var out strings.Builder
		stage.Check(t, play(t.Context(), stage.Test(t, sandbox.Config{}), db.Location, &out))
		const want = "paid 4500 cents for task_never\npaid 4500 cents for task_once\npaid 4500 cents for task_twice\n"
		if _, got, _ := strings.Cut(out.String(), "\n"); got != want {
			t.Errorf("got\n%swant\n%s", got, want)
		}
	})

	for ev, err := range realInbox.Events(t.Context(), inbox.EventFilter{}) {
		t.Errorf("the database's own inbox got %q (%v)", ev.ID, err)
	}
	var left int
	stage.Check(t, realInbox.DB().QueryRowContext(t.Context(), `SELECT count(*) FROM pg_namespace WHERE nspname LIKE 'backstop_example%'`).Scan(&left))
	if left != 0 {
		t.Error("the example's schema was left behind")
	}
}

func TestAFailureAfterTheCommitDoesNotPayAgain(t *testing.T) {
	box := testdb.Postgres(t).Open(t)
	b := &backend{db: box.DB()}
	_, err := b.db.ExecContext(t.Context(), schema)
	stage.Check(t, err)
	event, err := sandbox.Sample(webhook.TypeInspectionCompleted)
	stage.Check(t, err)
	_, err = box.Add(t.Context(), webhook.ReadRapidEye(event.Body, inbox.SourceWebhook)...)
	stage.Check(t, err)

	worker, err := box.NewWorker(webhook.RapidEye, webhook.RapidEyeFuncs{
		InspectionCompleted: func(ctx context.Context, ev inbox.Event, in rapideye.InspectionCompleted) error {
			return errors.Join(b.pay(ctx, ev, in), errors.New("the commit's answer was lost"))
		},
	}, inbox.WorkerConfig{MaxAttempts: 3, Backoff: func(int) time.Duration { return time.Nanosecond }})
	stage.Check(t, err)
	for range 3 {
		_, err = worker.Drain(t.Context())
		stage.Check(t, err)
	}

	var payouts int
	stage.Check(t, b.db.QueryRowContext(t.Context(), `SELECT count(*) FROM payouts`).Scan(&payouts))
	if payouts != 1 {
		t.Errorf("%d payouts, want 1", payouts)
	}
}

func TestSaysWhatToDoWithoutADatabase(t *testing.T) {
	for url, want := range map[string]string{"": "Set DATABASE_URL", "postgres://u:hunter2@127.0.0.1:port/db": "must look like"} {
		err := play(t.Context(), stage.Test(t, sandbox.Config{}), url, t.Output())
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("with %q: got %v, want %q and no password", url, err, want)
		}
	}
}
