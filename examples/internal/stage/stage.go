// Package stage runs the examples against the sandbox. None of it is for copying.
//
// It takes no key, secret or host from the environment, so an example cannot
// reach a vendor.
package stage

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/backstop/backstop"
	"github.com/backstop/backstop/client"
	"github.com/backstop/backstop/sandbox"
)

// A Stage is a sandbox and a scratch folder, for one run of an example.
type Stage struct {
	*sandbox.Sandbox

	dir      string
	cleanups []func()
}

func start(cfg sandbox.Config) (*Stage, error) {
	cfg.RateLimit = sandbox.NoLimit
	sb, err := sandbox.Start(cfg)
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "backstop-example-")
	if err != nil {
		return nil, errors.Join(err, sb.Close())
	}
	return &Stage{Sandbox: sb, dir: dir}, nil
}

func (s *Stage) close() {
	for _, cleanup := range slices.Backward(s.cleanups) {
		cleanup()
	}
	_ = s.Close()
	_ = os.RemoveAll(s.dir)
}

// Main plays an example as a program, until it returns or is interrupted.
func Main(cfg sandbox.Config, play func(context.Context, *Stage) error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	s, err := start(cfg)
	if err == nil {
		err = play(ctx, s)
		s.close()
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// Test returns a stage that lasts until the test ends.
func Test(t *testing.T, cfg sandbox.Config) *Stage {
	t.Helper()
	s, err := start(cfg)
	Check(t, err)
	t.Cleanup(s.close)
	return s
}

// Check ends the test if there is an error.
func Check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Config stands in for [backstop.FromEnv].
func (s *Stage) Config() backstop.Config {
	account := func(v *sandbox.Vendor) backstop.VendorConfig {
		cfg := backstop.VendorConfig{
			API:    client.Config{BaseURL: s.URL(), Key: v.Key(), Now: s.Now, Rate: 100},
			Secret: v.Secret(),
		}
		cfg.Poll.Interval = 100 * time.Millisecond
		return cfg
	}
	return backstop.Config{RapidEye: account(&s.RapidEye.Vendor), AcreLens: account(&s.AcreLens.Vendor)}
}

// Path names a file in the scratch folder.
func (s *Stage) Path(name string) string { return filepath.Join(s.dir, name) }

// Defer has cleanup called when the stage closes, last first.
func (s *Stage) Defer(cleanup func()) { s.cleanups = append(s.cleanups, cleanup) }

// Go runs a job until the stage closes.
func (s *Stage) Go(job func(context.Context) error) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		if err := job(ctx); err != nil {
			fmt.Fprintln(os.Stderr, err)
		}
	})
	s.Defer(func() {
		cancel()
		running.Wait()
	})
}

// DeliverTo sends both vendors' webhooks to /webhooks/VENDOR at a site.
func (s *Stage) DeliverTo(site string) error {
	return errors.Join(s.RapidEye.DeliverTo(site+"/webhooks/rapideye"), s.AcreLens.DeliverTo(site+"/webhooks/acrelens"))
}

// FastForward runs the simulated clock at a multiple of real time, until ctx ends.
func (s *Stage) FastForward(ctx context.Context, speed int) {
	_ = Until(ctx, func() (bool, error) {
		s.Advance(time.Duration(speed) * tick)
		return false, nil
	})
}

const tick = 50 * time.Millisecond

// Until calls done until it reports true or fails, or ctx ends.
func Until(ctx context.Context, done func() (bool, error)) error {
	for {
		if ok, err := done(); ok || err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(tick):
		}
	}
}
