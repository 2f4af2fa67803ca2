package backstop_test

import (
	"bytes"
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/backstop/backstop"
	"github.com/backstop/backstop/client/acrelens"
	"github.com/backstop/backstop/inbox"
	"github.com/backstop/backstop/poller"
	"github.com/backstop/backstop/sandbox"
	"github.com/backstop/backstop/webhook"
)

var order = acrelens.AnalyzeRequest{Address: "1 Mesa Rd", State: "NM", Mode: acrelens.ModeOffGrid}

// post returns the status of a delivery to Backstop as it is usually mounted.
func (p *partner) post(path, eventType, secret string) int {
	message := must(sandbox.Sample(eventType))
	req := httptest.NewRequest(http.MethodPost, path, bytes.NewReader(message.Body))
	req.Header = must(message.Sign(p.Now(), secret))
	mux, answer := http.NewServeMux(), httptest.NewRecorder()
	mux.Handle("POST /webhooks/", p.Backstop)
	mux.ServeHTTP(answer, req)
	return answer.Code
}

func TestThePathsEndPicksTheReceiverWithNoRedirect(t *testing.T) {
	p := newPartner(t).start()
	for path, want := range map[string]int{
		"/webhooks/rapideye": 200, "/webhooks/rapideye/": 200, "/webhooks/v2/RapidEye?from=x": 200,
		"/webhooks/acrelens": 401, "/webhooks/": 404, "/webhooks/rapideye/more": 404,
	} {
		equal(t, path, p.post(path, webhook.TypeInspectionCompleted, p.Sandbox.RapidEye.Secret()), want)
	}
	equal(t, "stored", p.Counters()[rapidEye].Deliveries[webhook.OutcomeStored], 3)

	equal(t, "mismatch", p.post("/webhooks/acrelens", webhook.TypeReportFailed, "another-secret"), 429)
	t.Setenv("ACRELENS_MISMATCH_401", "true")
	equal(t, "mismatch, as asked", p.start().post("/webhooks/acrelens", webhook.TypeReportFailed, "another-secret"), 401)
}

func TestOneVendorAloneIsANormalSetUp(t *testing.T) {
	p := newPartner(t).start(func(cfg *backstop.Config) { cfg.AcreLens = backstop.VendorConfig{} })
	p.lostWalk()
	p.Advance(day)
	equal(t, "handled", must(p.reconcile())[rapidEye].Handled.Done, 2)
	p.hasProblems()
	equal(t, "the other's delivery", p.post("/webhooks/acrelens", webhook.TypeReportFailed, p.Sandbox.AcreLens.Secret()), 503)
	equal(t, "has the other's client", p.Backstop.AcreLens != nil, false)
	_, err := p.Reports.Submit(t.Context(), "lot", order)
	says(t, err, "ACRELENS_API_KEY")
}

func TestRunSaysWhichHalfItCannotDo(t *testing.T) {
	log, logged := newLog()
	p := newPartner(t, logged)
	t.Setenv("RAPIDEYE_API_KEY", "")
	t.Setenv("ACRELENS_WEBHOOK_SECRET", "")
	p.start().run()
	log.await(t, "not recovered without RAPIDEYE_API_KEY")
	log.await(t, "503 without ACRELENS_WEBHOOK_SECRET")
}

func TestRunPollsHandsOverAndPrunes(t *testing.T) {
	p := newPartner(t).start()
	old := p.report(sandbox.Report{})
	must(p.reconcile())
	<-p.handled
	p.lostWalk()
	p.Advance(31 * day)
	stop := p.run()
	equal(t, "types", []string{(<-p.handled).Type, (<-p.handled).Type}, []string{"inspection.recording_completed", "inspection.completed"})
	p.report(sandbox.Report{})
	equal(t, "source", (<-p.handled).Source, inbox.SourceWebhook)
	for must(p.box.Event(t.Context(), webhook.RecordID(webhook.AcreLens, webhook.TypeReportCompleted, old.ID))).Body != nil {
		time.Sleep(time.Millisecond)
	}
	check(stop())
	equal(t, "done", []int{p.Counters()[rapidEye].Handled.Done, p.Counters()[acreLens].Handled.Done}, []int{2, 2})
}

func TestShutdownLetsAHandlerFinishAndFreesTheLease(t *testing.T) {
	ctx, shutDown := context.WithCancel(t.Context())
	p := newPartner(t).start(handleReports(func(handling context.Context, _ inbox.Event) error {
		shutDown()
		return handling.Err()
	}))
	check(p.Sandbox.RapidEye.SetFaults(sandbox.Faults{Latency: time.Hour}))
	p.lostWalk()
	p.Advance(day)
	go func() {
		for len(p.Sandbox.RapidEye.Stats().Calls) == 0 {
			time.Sleep(time.Millisecond)
		}
		p.report(sandbox.Report{})
	}()
	check(p.Run(ctx))
	status := must(p.Status(t.Context()))
	equal(t, "done, waiting and failing", []int{p.Counters()[acreLens].Handled.Done, status[acreLens].Waiting, status[rapidEye].WatchesFailing}, []int{1, 0, 0})

	check(p.Sandbox.RapidEye.SetFaults(sandbox.Faults{}))
	equal(t, "recovered by the next process", must(p.reconcile())[rapidEye].Recovered, 2)
}

type staySource struct{}

func (staySource) Kind() string { return "stay" }

func (staySource) Ask(context.Context, poller.Question) (poller.Answer, error) {
	return poller.Answer{Finished: true}, nil
}

func TestWatchRefusesWhatNothingCouldAnswer(t *testing.T) {
	p := newPartner(t).start(func(cfg *backstop.Config) { cfg.RapidEye.Poll.Sources = []poller.Source{staySource{}} })
	good := webhook.ReportWatch("rpt_1")
	for key, cause := range map[inbox.WatchKey]string{
		webhook.ReportWatch(" "):                          "is empty",
		webhook.ReportWatch("a\x1b[2J"):                   "cannot be printed",
		webhook.ReportWatch("/v1/reports/rpt_1"):          "slash",
		webhook.WorkspaceWatch(strings.Repeat("w", 201)):  "over 200 bytes",
		webhook.TaskWatch("", "task_1"):                   "workspace id is empty",
		webhook.BatchWatch("bat_1"):                       "no route reads a batch",
		{Vendor: "AcreLens", Kind: "report", ID: "rpt_1"}: "no source answers",
		{Vendor: "acrelens", Kind: "stay", ID: "stay_1"}:  "no source answers",
	} {
		_, err := p.Watch(t.Context(), good, key)
		says(t, err, cause)
	}
	_, err := p.WatchSince(t.Context(), p.Now().Add(time.Hour), good)
	says(t, err, "in the future")

	stay := inbox.WatchKey{Vendor: webhook.RapidEye, Kind: "stay", ID: "stay_1"}
	equal(t, "opened", must(p.Watch(t.Context(), good, webhook.ReportWatch(" rpt_1\r\n"), webhook.TaskWatch("ws", "clean/unit 4"), stay)), 3)
	equal(t, "opened again", must(p.WatchSince(t.Context(), p.Now().Add(-2*day), good, stay)), 0)
	results := must(p.reconcile())
	equal(t, "asked", []int{results[rapidEye].Asked, results[acreLens].Asked}, []int{1, 1})
}
