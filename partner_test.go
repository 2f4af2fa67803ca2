package backstop_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/backstop/backstop"
	"github.com/backstop/backstop/inbox"
	"github.com/backstop/backstop/internal/testdb"
	"github.com/backstop/backstop/poller"
	"github.com/backstop/backstop/sandbox"
	"github.com/backstop/backstop/webhook"
)

const (
	day = 24 * time.Hour

	// The vendors' places in every list of results.
	rapidEye, acreLens = 0, 1
)

// A partner is a backend whose environment points at the sandbox.
type partner struct {
	*sandbox.Sandbox
	*backstop.Backstop
	t       *testing.T
	box     *inbox.Inbox
	handled chan inbox.Event
}

func newPartner(t *testing.T, options ...inbox.Option) *partner {
	p := &partner{t: t, Sandbox: must(sandbox.Start(sandbox.Config{RateLimit: sandbox.NoLimit})), handled: make(chan inbox.Event, 100)}
	t.Cleanup(func() { _ = p.Close() })
	p.box = testdb.SQLite(t).Open(t, append(options, inbox.WithClock(p.Now))...)
	setenv(t, append(p.Env(), "RAPIDEYE_RATE=100000", "ACRELENS_RATE=100000")...)
	p.Advance(time.Second)
	return p
}

// setenv leaves none of Backstop's variables but these.
func setenv(t *testing.T, settings ...string) {
	for _, setting := range os.Environ() {
		name, _, _ := strings.Cut(setting, "=")
		if prefix, _, _ := strings.Cut(name, "_"); prefix == "RAPIDEYE" || prefix == "ACRELENS" || prefix == "BACKSTOP" && !strings.Contains(name, "_TEST_") {
			t.Setenv(name, "")
		}
	}
	for _, setting := range settings {
		name, value, _ := strings.Cut(setting, "=")
		t.Setenv(name, value)
	}
}

// start deploys the backend, or a new version of it.
func (p *partner) start(changes ...func(*backstop.Config)) *partner {
	cfg := backstop.FromEnv()
	for _, v := range []*backstop.VendorConfig{&cfg.RapidEye, &cfg.AcreLens} {
		v.API.MaxAttempts = 1
		v.Handler = inbox.HandlerFunc(func(_ context.Context, ev inbox.Event) error {
			p.handled <- ev
			return nil
		})
	}
	for _, change := range changes {
		change(&cfg)
	}
	p.Backstop = must(backstop.New(p.box, cfg))
	mux := http.NewServeMux()
	mux.Handle("POST /webhooks/", p.Backstop)
	server := httptest.NewServer(mux)
	p.t.Cleanup(server.Close)
	check(p.Sandbox.RapidEye.DeliverTo(server.URL + "/webhooks/rapideye"))
	check(p.Sandbox.AcreLens.DeliverTo(server.URL + "/webhooks/acrelens/"))
	return p
}

// run calls Run aside. stop ends it, and returns its result.
func (p *partner) run() (stop func() error) {
	ctx, cancel := context.WithCancel(p.t.Context())
	result := make(chan error)
	go func() { result <- p.Run(ctx) }()
	stop = sync.OnceValue(func() error {
		cancel()
		return <-result
	})
	p.t.Cleanup(func() { _ = stop() })
	return stop
}

func (p *partner) reconcile() ([]backstop.Reconciliation, error) {
	return p.Reconcile(p.t.Context(), poller.PassOptions{})
}

// report finishes a report now, and watches it.
func (p *partner) report(r sandbox.Report) inbox.WatchKey {
	r.At = p.Now()
	key := webhook.ReportWatch(must(p.Sandbox.AcreLens.AddReport(r)).ID)
	must(p.Watch(p.t.Context(), key))
	p.Advance(0)
	return key
}

func (p *partner) lostWalk() {
	walk := must(p.Sandbox.RapidEye.AddWalk(sandbox.Walk{Lost: true, ResultAfter: time.Hour}))
	must(p.Watch(p.t.Context(), webhook.TaskWatch(walk.WorkspaceID, walk.TaskID)))
}

func handleReports(handle inbox.HandlerFunc) func(*backstop.Config) {
	return func(cfg *backstop.Config) { cfg.AcreLens.Handler = handle }
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

func says(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(fmt.Sprint(err), part) {
			t.Fatalf("got %v, want an error that says %q", err, part)
		}
	}
}
