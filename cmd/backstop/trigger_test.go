package main

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/backstop/backstop/inbox"
	"github.com/backstop/backstop/sandbox"
	"github.com/backstop/backstop/webhook"
)

// A typeStore passes on the type of each delivery.
type typeStore chan string

func (s typeStore) Add(_ context.Context, records ...inbox.Record) (int, error) {
	s <- records[0].Type
	return len(records), nil
}

// verifyingReceiver serves /rapideye and /acrelens with the sandbox's default secrets.
func verifyingReceiver(t *testing.T) (address string, types <-chan string) {
	t.Helper()
	mux, store := http.NewServeMux(), make(typeStore, 100)
	for vendor, build := range map[string]func(webhook.Store, webhook.ReceiverConfig) (*webhook.Receiver, error){
		webhook.RapidEye: webhook.NewRapidEyeReceiver, webhook.AcreLens: webhook.NewAcreLensReceiver,
	} {
		receiver, err := build(store, webhook.ReceiverConfig{Secrets: []string{sandbox.DefaultSecret(vendor)}, Logger: slog.New(slog.DiscardHandler)})
		if err != nil {
			t.Fatal(err)
		}
		mux.Handle("/"+vendor, receiver)
	}
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return server.URL, store
}

func TestTriggerSendsEveryType(t *testing.T) {
	t.Parallel()
	receiver, delivered := verifyingReceiver(t)
	for _, eventType := range sandbox.SampleTypes() {
		sample, err := sandbox.Sample(eventType)
		if err != nil {
			t.Fatal(err)
		}
		r := newCLI(t).ok("trigger", strings.ToUpper(eventType), "--to", receiver+"/"+sample.Vendor)
		wantText(t, r.stdout, eventType+": 200 OK")
		wantText(t, r.stderr, "the sandbox's default")
		if got := <-delivered; got != eventType {
			t.Errorf("got %s, want %s", got, eventType)
		}
	}
}

func TestTriggerSignsWithTheConfiguredSecret(t *testing.T) {
	t.Parallel()
	receiver, _ := verifyingReceiver(t)
	args := []string{"trigger", "report.failed", "--to", receiver + "/acrelens", "--json"}
	if r := newCLI(t, "ACRELENS_WEBHOOK_SECRET="+sandbox.DefaultSecret(webhook.AcreLens)).ok(args...); r.stderr != "" {
		t.Errorf("stderr: %s", r.stderr)
	}
	got := fromJSON[triggered](t, newCLI(t, "ACRELENS_WEBHOOK_SECRET=another-one").exits(1, args...).stdout)
	if got.Status != http.StatusTooManyRequests || got.DefaultSecret || !strings.Contains(got.Body, "matches no secret") {
		t.Errorf("got %+v", got)
	}
}

func TestTriggerFollowsNoRedirect(t *testing.T) {
	t.Parallel()
	receiver, delivered := verifyingReceiver(t)
	mover := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Location", receiver+"/rapideye")
		w.WriteHeader(http.StatusPermanentRedirect)
		_, _ = io.WriteString(w, "moved\x1b[2J")
	}))
	defer mover.Close()
	r := newCLI(t).exits(1, "trigger", "inspection.failed", "--to", mover.URL)
	wantText(t, r.stdout, "308", "moved\uFFFD")
	if wantText(t, r.stderr, "neither vendor follows"); len(delivered) > 0 {
		t.Error("the redirect was followed")
	}
}

func TestTriggerMistakes(t *testing.T) {
	t.Parallel()
	c := newCLI(t)
	wantText(t, c.exits(2, "trigger", "report.done", "--to", noVendor).stderr, sandbox.SampleTypes()...)
	wantText(t, c.exits(2, "trigger").stderr, sandbox.SampleTypes()...)
	wantText(t, c.ok("__complete", "trigger", "").stdout, sandbox.SampleTypes()...)
	wantText(t, c.exits(2, "trigger", "report.failed").stderr, "--to needs", "/webhooks/acrelens")
	wantText(t, c.exits(2, "trigger", "report.failed", "--to", "localhost:8080").stderr, "--to needs")
	wantText(t, c.with("RAPIDEYE_WEBHOOK_SECRET=whsec_").exits(2, "trigger", "inspection.failed", "--to", noVendor).stderr, "RAPIDEYE_WEBHOOK_SECRET")

	silent := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer silent.Close()
	r := c.exits(1, "trigger", "report.failed", "--to", silent.URL+"/hook?token=private")
	if wantText(t, r.stderr, "no answer from 127.0.0.1"); strings.Contains(r.stderr, "private") {
		t.Errorf("the token is shown: %s", r.stderr)
	}
}
