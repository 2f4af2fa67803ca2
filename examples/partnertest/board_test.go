package partnertest

import (
	"log/slog"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/backstop/backstop"
	"github.com/backstop/backstop/client"
	"github.com/backstop/backstop/inbox"
	"github.com/backstop/backstop/inbox/sqlite"
	"github.com/backstop/backstop/poller"
	"github.com/backstop/backstop/sandbox"
	"github.com/backstop/backstop/webhook"
)

func TestBoard(t *testing.T) {
	both := []string{"in review", "report ready"}
	for name, c := range map[string]struct {
		faults  sandbox.Faults
		failure string
		want    []string
	}{
		"all goes well":             {want: both},
		"the inspection fails":      {failure: "Too dark.", want: []string{"in review", "walk again: Too dark."}},
		"every webhook comes twice": {faults: sandbox.Faults{Duplicate: 1}, want: both},
		"no webhook comes":          {faults: sandbox.Faults{Drop: 1}, want: both},
	} {
		t.Run(name, func(t *testing.T) {
			r := setup(t)
			check(t, r.sandbox.RapidEye.SetFaults(c.faults))
			_, err := r.backstop.Watch(t.Context(), webhook.TaskWatch("ws_sandbox", "task_7"))
			check(t, err)
			_, err = r.sandbox.RapidEye.AddWalk(sandbox.Walk{TaskID: "task_7", ResultAfter: time.Hour, Failure: c.failure})
			check(t, err)

			r.pass(t, 24*time.Hour)

			if got := r.board.history("task_7"); !slices.Equal(got, c.want) {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestALateRecordingDoesNotUndoTheResult(t *testing.T) {
	r := setup(t)
	walk, err := r.sandbox.RapidEye.AddWalk(sandbox.Walk{Lost: true})
	check(t, err)
	check(t, r.sandbox.RapidEye.Finish(walk.InspectionID, sandbox.Outcome{}))

	r.pass(t, time.Hour)    // The result comes by webhook,
	r.pass(t, 24*time.Hour) // and the recording by poll.

	if got, want := r.board.history(walk.TaskID), []string{"report ready"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

// A rig is the code under test, wired to a sandbox of its own.
type rig struct {
	sandbox  *sandbox.Sandbox
	backstop *backstop.Backstop
	board    *board
}

func setup(t *testing.T) rig {
	t.Helper()
	sb, err := sandbox.Start(sandbox.Config{RateLimit: sandbox.NoLimit})
	check(t, err)
	t.Cleanup(func() { check(t, sb.Close()) })

	// On the sandbox's clock, a day passes at once.
	box, err := sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "inbox.db"),
		inbox.WithClock(sb.Now), inbox.WithLogger(slog.New(slog.NewTextHandler(t.Output(), nil))))
	check(t, err)
	t.Cleanup(func() { check(t, box.Close()) })

	// Not FromEnv: real keys in a developer's shell must play no part in a test.
	board := newBoard()
	bs, err := backstop.New(box, backstop.Config{RapidEye: backstop.VendorConfig{
		API:     client.Config{BaseURL: sb.URL(), Key: sb.RapidEye.Key(), Rate: 1000},
		Secret:  sb.RapidEye.Secret(),
		Handler: board.handler(),
	}})
	check(t, err)

	server := httptest.NewServer(bs)
	t.Cleanup(server.Close)
	check(t, sb.RapidEye.DeliverTo(server.URL+"/webhooks/rapideye"))
	return rig{sb, bs, board}
}

// pass lets time go by, then polls and runs the handlers. With Reconcile in
// place of Run nothing happens in the background, so no test has to wait.
func (r rig) pass(t *testing.T, d time.Duration) {
	t.Helper()
	r.sandbox.Advance(d)
	_, err := r.backstop.Reconcile(t.Context(), poller.PassOptions{})
	check(t, err)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
