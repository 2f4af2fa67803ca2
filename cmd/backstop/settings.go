package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/backstop/backstop"
	"github.com/backstop/backstop/client"
	"github.com/backstop/backstop/client/acrelens"
	"github.com/backstop/backstop/client/rapideye"
	"github.com/backstop/backstop/inbox"
	"github.com/backstop/backstop/inbox/postgres"
	"github.com/backstop/backstop/inbox/sqlite"
	"github.com/backstop/backstop/internal/redact"
	"github.com/backstop/backstop/webhook"
)

var vendorNames = []string{webhook.RapidEye, webhook.AcreLens}

func settingsOf(cfg *backstop.Config, vendor string) *backstop.VendorConfig {
	if vendor == webhook.RapidEye {
		return &cfg.RapidEye
	}
	return &cfg.AcreLens
}

func signingSecrets(v *backstop.VendorConfig) (secrets []string) {
	for _, secret := range []string{v.Secret, v.PreviousSecret} {
		if secret != "" {
			secrets = append(secrets, secret)
		}
	}
	return secrets
}

func isSetUp(v *backstop.VendorConfig) bool { return v.API.Key != "" || len(signingSecrets(v)) > 0 }

// checkedSettings also refuses what [backstop.New] would, before there is a database to give it.
func (a *app) checkedSettings() (backstop.Config, error) {
	cfg, err := a.settings()
	if err != nil {
		return cfg, err
	}
	err = errors.Join(
		checkSecrets(webhook.RapidEye, signingSecrets(&cfg.RapidEye)), checkAPI(cfg.RapidEye.API, rapideye.New),
		checkSecrets(webhook.AcreLens, signingSecrets(&cfg.AcreLens)), checkAPI(cfg.AcreLens.API, acrelens.New))
	if err != nil {
		return cfg, usageError{err}
	}
	return cfg, nil
}

func checkSecrets(vendor string, secrets []string) error {
	newVerifier := webhook.NewAcreLensVerifier
	if vendor == webhook.RapidEye {
		newVerifier = webhook.NewRapidEyeVerifier
	}
	if _, err := newVerifier(webhook.VerifierConfig{Secrets: secrets}); err != nil {
		return fmt.Errorf("%s_WEBHOOK_SECRET: %w", strings.ToUpper(vendor), err)
	}
	return nil
}

func checkAPI[API any](cfg client.Config, newAPI func(client.Config) (API, error)) (err error) {
	if cfg.Key != "" || cfg.PreviousKey != "" {
		_, err = newAPI(cfg)
	}
	return err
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
	} else if strings.Contains(a.location(), "dbname=") || strings.Contains(a.location(), "host=") {
		// It would be taken for a file's name, password and all.
		return nil, usagef("give the PostgreSQL database as a postgres:// URL, not as keywords")
	}
	if !create {
		open = openExisting
	}
	before := time.Now().Truncate(time.Microsecond)
	box, err := open(ctx, a.location(), inbox.WithLogger(a.log))
	if errors.Is(err, inbox.ErrNoInbox) {
		return nil, usagef("%w: point --db or BACKSTOP_DB at yours, or create one with `backstop serve` or `backstop watch`", err)
	}
	if err == nil && create && !box.CreatedAt().Before(before) {
		a.log.Info("created a new inbox", "db", redact.Text(a.location()))
	}
	return box, err
}

// onInbox makes a command's RunE of work on an inbox that must exist.
func (a *app) onInbox(work func(ctx context.Context, box *inbox.Inbox, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		box, err := a.openInbox(cmd.Context(), false)
		if err != nil {
			return err
		}
		defer box.Close()
		return work(cmd.Context(), box, args)
	}
}
