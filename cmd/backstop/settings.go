package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/backstop/backstop"
	"github.com/backstop/backstop/client"
	"github.com/backstop/backstop/client/acrelens"
	"github.com/backstop/backstop/client/rapideye"
	"github.com/backstop/backstop/webhook"
)

var vendorNames = []string{webhook.RapidEye, webhook.AcreLens}

func settingsOf(cfg *backstop.Config, vendor string) *backstop.VendorConfig {
	if vendor == webhook.RapidEye {
		return &cfg.RapidEye
	}
	return &cfg.AcreLens
}

func isSetUp(v *backstop.VendorConfig) bool { return v.API.Key != "" || len(v.Secrets()) > 0 }

// checkedSettings also refuses what [backstop.New] would, before there is a database to give it.
func (a *app) checkedSettings() (backstop.Config, error) {
	cfg, err := a.settings()
	if err != nil {
		return cfg, err
	}
	err = errors.Join(
		checkSecrets(webhook.RapidEye, cfg.RapidEye.Secrets()), checkAPI(cfg.RapidEye.API, rapideye.New),
		checkSecrets(webhook.AcreLens, cfg.AcreLens.Secrets()), checkAPI(cfg.AcreLens.API, acrelens.New))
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
