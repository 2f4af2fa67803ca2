// Cron recovers missed webhooks for a receiver in any language, with an hourly
// `backstop reconcile`. The files beside this one are the part to copy. This
// program runs the crontab's line against the sandbox.
package main

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/backstop/backstop/examples/internal/stage"
	"github.com/backstop/backstop/inbox"
	"github.com/backstop/backstop/sandbox"
	"github.com/backstop/backstop/webhook"
)

//go:embed crontab
var crontab string

func main() {
	stage.Main(sandbox.Config{RealTime: true}, func(ctx context.Context, s *stage.Stage) error {
		bin := s.Path("bin")
		if err := build(ctx, bin); err != nil {
			return err
		}
		return play(ctx, s, bin, fromCrontab, os.Stdout)
	})
}

func build(ctx context.Context, bin string) error {
	output, err := exec.CommandContext(ctx, "go", "build", "-o", bin+"/", "github.com/backstop/backstop/cmd/backstop").CombinedOutput()
	if err != nil {
		return fmt.Errorf("building the command: %w\n%s", err, output)
	}
	return nil
}

// A scheduler returns the arguments and the variables that it would run the job with, given backstop.env's settings.
type scheduler func(settings []string) (args, env []string)

// fromCrontab passes no variables: the line reads them from the file.
func fromCrontab([]string) (args, env []string) {
	lines := strings.Split(strings.TrimSpace(crontab), "\n")
	const timeFields = 5
	return []string{"/bin/sh", "-c", strings.SplitN(lines[len(lines)-1], " ", timeFields+1)[timeFields]}, nil
}

func play(ctx context.Context, s *stage.Stage, bin string, job scheduler, out io.Writer) error {
	var got arrivals
	backend, err := receiver(s, &got)
	if err != nil {
		return err
	}
	settings := append(s.Env(), "BACKSTOP_DB="+s.Path("backstop.db"), "BACKEND_URL="+s.Serve(backend))
	var file strings.Builder
	for _, setting := range settings {
		fmt.Fprintf(&file, "%s'\n", strings.Replace(setting, "=", "='", 1))
	}
	if err := os.WriteFile(s.Path("backstop.env"), []byte(file.String()), 0o600); err != nil {
		return err
	}
	// Nothing of this process's environment is passed on, so real keys play no part.
	run := func(args, env []string) error {
		cmd := exec.CommandContext(ctx, "/usr/bin/env", args...)
		cmd.Env = append([]string{"HOME=" + s.Path(""), "PATH=" + bin}, env...)
		if output, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("%q: %w\n%s", args, err, output)
		}
		return nil
	}

	fmt.Fprintln(out, "Two days ago an inspection and a report finished, and their webhooks never came.")
	then := s.Now().Add(-48 * time.Hour)
	_, walkErr := s.RapidEye.AddWalk(sandbox.Walk{InspectionID: "insp_1", At: then, ResultAfter: time.Hour, Lost: true})
	_, reportErr := s.AcreLens.AddReport(sandbox.Report{ID: "rpt_1", At: then, Lost: true})
	if err := errors.Join(walkErr, reportErr); err != nil {
		return err
	}
	for _, line := range []string{"backstop watch rapideye --workspace ws_sandbox --since 72h", "backstop watch acrelens rpt_1 --since 72h"} {
		fmt.Fprintln(out, "$", line)
		if err := run(strings.Fields(line), settings); err != nil {
			return err
		}
	}
	for _, news := range []string{"The job runs.", "The job runs again."} {
		if err := run(job(settings)); err != nil {
			return err
		}
		fmt.Fprintln(out, news, "The receiver gets:\n ", cmp.Or(strings.Join(got.take(), "\n  "), "nothing"))
	}
	return nil
}

// receiver stands in for the partner's backend, which checks the vendors' signatures.
func receiver(s *stage.Stage, store webhook.Store) (http.Handler, error) {
	rapidEye, rapidEyeErr := webhook.NewRapidEyeReceiver(store, webhook.ReceiverConfig{Secrets: []string{s.RapidEye.Secret()}})
	acreLens, acreLensErr := webhook.NewAcreLensReceiver(store, webhook.ReceiverConfig{Secrets: []string{s.AcreLens.Secret()}})
	mux := http.NewServeMux()
	mux.Handle("POST /webhooks/rapideye", rapidEye)
	mux.Handle("POST /webhooks/acrelens", acreLens)
	return mux, errors.Join(rapidEyeErr, acreLensErr)
}

// arrivals notes every delivery, repeats included.
type arrivals struct {
	mu  sync.Mutex
	ids []string
}

func (a *arrivals) Add(_ context.Context, records ...inbox.Record) (int, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, record := range records {
		a.ids = append(a.ids, record.ID)
	}
	return len(records), nil
}

// take returns what has come since the last call. The vendors go side by side, so it sorts by vendor.
func (a *arrivals) take() (ids []string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	ids, a.ids = a.ids, nil
	slices.SortStableFunc(ids, func(x, y string) int { return cmp.Compare(x[0], y[0]) })
	return ids
}
