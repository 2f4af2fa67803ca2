package backstop_test

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"time"

	"github.com/backstop/backstop"
	"github.com/backstop/backstop/client"
	"github.com/backstop/backstop/client/acrelens"
	"github.com/backstop/backstop/client/rapideye"
	"github.com/backstop/backstop/inbox"
	"github.com/backstop/backstop/inbox/sqlite"
	"github.com/backstop/backstop/poller"
	"github.com/backstop/backstop/sandbox"
	"github.com/backstop/backstop/webhook"
)

// fakeVendors returns the sandbox, and an empty inbox on its clock.
func fakeVendors() (fakes *sandbox.Sandbox, box *inbox.Inbox, stop func()) {
	dir := must(os.MkdirTemp("", "backstop"))
	fakes = must(sandbox.Start(sandbox.Config{}))
	box = must(sqlite.Open(context.Background(), filepath.Join(dir, "backstop.db"),
		inbox.WithClock(fakes.Now), inbox.WithLogger(slog.New(slog.DiscardHandler))))
	return fakes, box, func() {
		_ = box.Close()
		_ = fakes.Close()
		_ = os.RemoveAll(dir)
	}
}

// A backend mounts Backstop and runs it. A real one starts from [backstop.FromEnv].
func Example() {
	fakes, box, stop := fakeVendors()
	defer stop()
	ctx, shutDown := context.WithCancel(context.Background())
	defer shutDown()

	var cfg backstop.Config
	cfg.RapidEye.Secret = fakes.RapidEye.Secret()
	cfg.RapidEye.API = client.Config{Key: fakes.RapidEye.Key(), BaseURL: fakes.URL()}
	cfg.RapidEye.Handler = webhook.RapidEyeFuncs{
		InspectionCompleted: func(_ context.Context, ev inbox.Event, in rapideye.InspectionCompleted) error {
			fmt.Println("the report of", in.TaskID, "came by", ev.Source)
			shutDown()
			return nil
		},
	}
	bs := must(backstop.New(box, cfg))
	mux := http.NewServeMux()
	mux.Handle("POST /webhooks/", bs)
	server := httptest.NewServer(mux)
	defer server.Close()

	// RapidEye sends this walk's recording, but never its result.
	check(fakes.RapidEye.DeliverTo(server.URL + "/webhooks/rapideye"))
	must(fakes.RapidEye.AddWalk(sandbox.Walk{TaskID: "task_42", ResultAfter: time.Hour, NoDelivery: true}))
	fakes.Advance(24 * time.Hour)

	check(bs.Run(ctx))
	// Output: the report of task_42 came by poll
}

func ExampleBackstop_Reconcile() {
	ctx := context.Background()
	fakes, box, stop := fakeVendors()
	defer stop()
	must(fakes.AcreLens.AddReport(sandbox.Report{ID: "rpt_1", Lost: true}))
	fakes.Advance(time.Hour)

	bs := must(backstop.New(box, backstop.Config{AcreLens: backstop.VendorConfig{
		API: client.Config{Key: fakes.AcreLens.Key(), BaseURL: fakes.URL()},
		Handler: webhook.AcreLensFuncs{ReportCompleted: func(_ context.Context, _ inbox.Event, report acrelens.Report) error {
			fmt.Println("handled", report.ReportID)
			return nil
		}},
	}}))
	must(bs.Watch(ctx, webhook.ReportWatch("rpt_1")))
	for _, result := range must(bs.Reconcile(ctx, poller.PassOptions{Now: true})) {
		fmt.Printf("%s: recovered %d, %d still open\n", result.Vendor, result.Recovered, result.Open)
	}
	// Output:
	// handled rpt_1
	// rapideye: recovered 0, 0 still open
	// acrelens: recovered 1, 0 still open
}

func ExampleBackstop_Status() {
	ctx := context.Background()
	fakes, box, stop := fakeVendors()
	defer stop()

	bs := must(backstop.New(box, backstop.Config{}))
	must(bs.Watch(ctx, webhook.ReportWatch("rpt_1")))
	fakes.Advance(48 * time.Hour) // and nothing polls

	for _, status := range must(bs.Status(ctx)) {
		for _, problem := range status.Problems {
			fmt.Println(status.Vendor, problem.Kind)
		}
	}
	// Output: acrelens stalled_poller
}
