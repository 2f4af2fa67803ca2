package postgres_test

import (
	"context"
	"fmt"
	"os"
	"regexp"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/backstop/backstop/inbox"
	"github.com/backstop/backstop/inbox/postgres"
)

// The inbox shares the backend's pool, and a handler's writes take effect exactly once.
func Example() {
	ctx := context.Background()
	pool, err := pgxpool.New(ctx, os.Getenv("DATABASE_URL"))
	if err != nil {
		panic(err)
	}
	defer pool.Close()
	box, err := postgres.New(ctx, stdlib.OpenDBFromPool(pool))
	if err != nil {
		panic(err)
	}
	defer box.Close()

	save := func(ctx context.Context, ev inbox.Event) error {
		return pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error {
			if _, err := tx.Exec(ctx, "INSERT INTO reports (body) VALUES ($1)", ev.Body); err != nil {
				return err
			}
			return postgres.Complete(ctx, tx, ev)
		})
	}
	// Fewer handlers than connections leave the inbox room to renew their leases.
	worker, err := box.NewWorker("acrelens", inbox.HandlerFunc(save), inbox.WorkerConfig{Concurrency: 2})
	if err != nil {
		panic(err)
	}
	if err := worker.Run(ctx); err != nil {
		panic(err)
	}
}

func ExampleMigrations() {
	first := postgres.Migrations()[0]
	for _, table := range regexp.MustCompile(`CREATE TABLE (\w+)`).FindAllStringSubmatch(first, -1) {
		fmt.Println(table[1])
	}
	// Output:
	// backstop_meta
	// backstop_events
	// backstop_queue
	// backstop_watches
	// backstop_submits
	// backstop_vendors
}
