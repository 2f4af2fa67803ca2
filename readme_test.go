package backstop_test

import (
	"context"
	"database/sql"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/backstop/backstop"
	"github.com/backstop/backstop/client/rapideye"
	"github.com/backstop/backstop/inbox"
	"github.com/backstop/backstop/inbox/postgres"
	"github.com/backstop/backstop/internal/testdb"
	"github.com/backstop/backstop/sandbox"
	"github.com/backstop/backstop/webhook"
)

func run(ctx context.Context, db *sql.DB, mux *http.ServeMux) error {
	box, err := postgres.New(ctx, db) // or sqlite.Open(ctx, "backstop.db")
	if err != nil {
		return err
	}
	defer box.Close()

	cfg := backstop.FromEnv() // RAPIDEYE_API_KEY, RAPIDEYE_WEBHOOK_SECRET, and the same for ACRELENS
	cfg.RapidEye.Handler = webhook.RapidEyeFuncs{
		InspectionCompleted: func(ctx context.Context, _ inbox.Event, in rapideye.InspectionCompleted) error {
			return saveReport(ctx, in.TaskID, in.ReportURL) // an error is retried for days
		},
	}
	bs, err := backstop.New(box, cfg)
	if err != nil {
		return err
	}
	mux.Handle("POST /webhooks/", bs) // /webhooks/rapideye and /webhooks/acrelens
	return bs.Run(ctx)                // hands over, and polls for what is missing
}

var saveReport func(ctx context.Context, taskID, reportURL string) error

func TestTheReadmeShowsTheCodeAbove(t *testing.T) {
	shown := regexp.MustCompile("(?s)```go\\s+(.*?)```").FindSubmatch(must(os.ReadFile("README.md")))[1]
	if !strings.Contains(string(must(os.ReadFile("readme_test.go"))), string(shown)) {
		t.Errorf("README.md has other code:\n%s", shown)
	}
}

func TestTheReadmesBackendRecoversAResult(t *testing.T) {
	db := testdb.Postgres(t)
	fakes := must(sandbox.Start(sandbox.Config{RealTime: true}))
	defer fakes.Close()
	setenv(t, fakes.Env()...)
	must(fakes.RapidEye.AddWalk(sandbox.Walk{
		WorkspaceID: "ws_1", TaskID: "task_1", At: time.Now().Add(-48 * time.Hour), ResultAfter: time.Hour, Lost: true,
	}))
	must(must(backstop.New(db.Open(t), backstop.Config{})).WatchSince(t.Context(), time.Now().Add(-48*time.Hour), webhook.TaskWatch("ws_1", "task_1")))

	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	defer stop()
	var saved string
	saveReport = func(_ context.Context, taskID, _ string) error {
		saved = taskID
		stop()
		return nil
	}
	mux := http.NewServeMux()
	if err := run(ctx, db.SQL(t), mux); err != nil || saved != "task_1" {
		t.Errorf("saved %q, and ended with %v", saved, err)
	}
	unsigned := httptest.NewRecorder()
	if mux.ServeHTTP(unsigned, httptest.NewRequest(http.MethodPost, "/webhooks/rapideye", nil)); unsigned.Code != http.StatusUnauthorized {
		t.Errorf("an unsigned delivery got %d", unsigned.Code)
	}
}
