package main

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/backstop/backstop"
	"github.com/backstop/backstop/inbox"
	"github.com/backstop/backstop/inbox/postgres"
	"github.com/backstop/backstop/inbox/sqlite"
)

// An app holds what the commands share.
type app struct {
	db  string
	log *slog.Logger

	// started is set once cobra has accepted the command line.
	started bool
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "backstop",
		Short:         "Get every RapidEye inspection and AcreLens report, even when its webhook never comes",
		SilenceErrors: true,
		SilenceUsage:  true,
		PersistentPreRunE: func(*cobra.Command, []string) error {
			a.started, a.log = true, slog.New(slog.NewTextHandler(os.Stderr, nil))
			return nil
		},
	}
	root.PersistentFlags().StringVar(&a.db, "db", "", "a SQLite path or a postgres:// URL (default $BACKSTOP_DB, or backstop.db)")
	root.AddCommand(a.toolCommands()...)
	return root
}

// settings reads the environment.
func (a *app) settings() (backstop.Config, error) {
	cfg := backstop.FromEnv()
	if err := cfg.Err(); err != nil {
		return cfg, usageError{err}
	}
	cfg.RapidEye.API.Logger, cfg.AcreLens.API.Logger = a.log, a.log
	return cfg, nil
}

// location is where the inbox is. It may hold a password.
func (a *app) location() string {
	return cmp.Or(strings.TrimSpace(a.db), strings.TrimSpace(os.Getenv("BACKSTOP_DB")), "backstop.db")
}

// openInbox fails with [inbox.ErrNoInbox] if there is none, unless it is to create one.
func (a *app) openInbox(ctx context.Context, create bool) (*inbox.Inbox, error) {
	open, openExisting := sqlite.Open, sqlite.OpenExisting
	if scheme, _, isURL := strings.Cut(a.location(), "://"); isURL {
		if scheme != "postgres" && scheme != "postgresql" {
			return nil, usagef("the database must be a SQLite path or a postgres:// URL, not %s://", scheme)
		}
		open, openExisting = postgres.Open, postgres.OpenExisting
	}
	if !create {
		open = openExisting
	}
	box, err := open(ctx, a.location(), inbox.WithLogger(a.log))
	if errors.Is(err, inbox.ErrNoInbox) {
		return nil, usagef("%w: point --db or BACKSTOP_DB at yours, or create one with `backstop serve` or `backstop watch`", err)
	}
	return box, err
}
