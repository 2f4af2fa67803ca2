package inbox_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/backstop/backstop/inbox"
	"github.com/backstop/backstop/inbox/sqlite"
)

// exampleInbox opens an inbox in a temporary folder.
func exampleInbox(ctx context.Context) (box *inbox.Inbox, remove func()) {
	dir, err := os.MkdirTemp("", "inbox")
	check(err)
	box, err = sqlite.Open(ctx, filepath.Join(dir, "backstop.db"), inbox.WithLogger(slog.New(slog.DiscardHandler)))
	check(err)
	return box, func() { check(errors.Join(box.Close(), os.RemoveAll(dir))) }
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// Events are stored once, and a subject's are handed over in order.
func Example() {
	ctx := context.Background()
	box, remove := exampleInbox(ctx)
	defer remove()

	result := inbox.Record{ID: "result", Vendor: "acme", Subject: "task 1", Order: 2}
	recording := inbox.Record{ID: "recording", Vendor: "acme", Subject: "task 1", Order: 1}
	added, err := box.Add(ctx, result, recording, result)
	check(err)
	fmt.Println("added", added)

	worker, err := box.NewWorker("acme", inbox.HandlerFunc(func(_ context.Context, ev inbox.Event) error {
		fmt.Println("handling", ev.ID)
		return nil
	}), inbox.WorkerConfig{})
	check(err)
	_, err = worker.Drain(ctx) // a server calls Run
	check(err)
	// Output:
	// added 2
	// handling recording
	// handling result
}

func ExampleComplete() {
	ctx := context.Background()
	box, remove := exampleInbox(ctx)
	defer remove()
	_, err := box.DB().ExecContext(ctx, "CREATE TABLE charges (event text)")
	check(err)
	_, err = box.Add(ctx, inbox.Record{ID: "report 1", Vendor: "acme"})
	check(err)

	charge := func(ctx context.Context, ev inbox.Event) error {
		tx, err := box.DB().BeginTx(ctx, nil)
		if err != nil {
			return err
		}
		defer func() { _ = tx.Rollback() }()
		if _, err := tx.ExecContext(ctx, "INSERT INTO charges VALUES ($1)", ev.ID); err != nil {
			return err
		}
		if err := inbox.Complete(ctx, tx, ev); err != nil {
			return err
		}
		return tx.Commit()
	}
	worker, err := box.NewWorker("acme", inbox.HandlerFunc(charge), inbox.WorkerConfig{})
	check(err)
	tally, err := worker.Drain(ctx)
	check(err)

	var charges int
	check(box.DB().QueryRowContext(ctx, "SELECT count(*) FROM charges").Scan(&charges))
	fmt.Println(tally.Done, "done,", charges, "charged")
	// Output: 1 done, 1 charged
}

func ExampleInbox_Replay() {
	ctx := context.Background()
	box, remove := exampleInbox(ctx)
	defer remove()
	_, err := box.Add(ctx, inbox.Record{ID: "report 1", Vendor: "acme"})
	check(err)
	worker, err := box.NewWorker("acme", inbox.HandlerFunc(func(context.Context, inbox.Event) error {
		return inbox.Permanent(errors.New("no such listing"))
	}), inbox.WorkerConfig{})
	check(err)
	_, err = worker.Drain(ctx)
	check(err)

	dead := inbox.EventFilter{State: inbox.StateDead}
	for ev, err := range box.Events(ctx, dead) {
		check(err)
		fmt.Printf("%s: %s\n", ev.ID, ev.LastError)
	}
	replayed, err := box.Replay(ctx, dead)
	check(err)
	fmt.Println("replayed", replayed)
	// Output:
	// report 1: no such listing
	// replayed 1
}
