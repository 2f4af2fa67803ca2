package sandbox_test

import (
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/backstop/backstop/sandbox"
)

func TestAdvanceRunsInTimeOrder(t *testing.T) {
	w := setup(t, sandbox.Config{})
	must(w.RapidEye.AddWalk(sandbox.Walk{At: epoch.Add(h), ResultAfter: 2 * h}))
	must(w.AcreLens.AddReport(sandbox.Report{At: epoch.Add(2 * h)}))
	must(w.AcreLens.AddReport(sandbox.Report{At: epoch.Add(3*h + time.Second)}))
	arrived := w.advance(3 * h)
	equal(t, "types", types(arrived), []string{"inspection.recording_completed", "report.completed", "inspection.completed"})
	equal(t, "times", times(arrived), []time.Duration{h, 2 * h, 3 * h})
	w.Advance(-h)
	equal(t, "the clock", w.Now(), epoch.Add(3*h))
}

func TestAReceiverMayCallBack(t *testing.T) {
	w := setup(t, sandbox.Config{})
	walk := must(w.RapidEye.AddWalk(sandbox.Walk{}))
	w.answerWith(func(http.ResponseWriter, *http.Request) {
		if w.listing("").body.Get("inspections.0.status").Str == "processing" {
			ok(t, w.RapidEye.Finish(walk.InspectionID, sandbox.Outcome{}))
		}
	})
	equal(t, "types", types(w.advance(0)), []string{"inspection.recording_completed", "inspection.completed"})
	equal(t, "acknowledged", w.Events()[0].Acknowledged, true)
}

func TestSendersShareAnInstant(t *testing.T) {
	w := setup(t, sandbox.Config{Senders: 4})
	var all sync.WaitGroup
	all.Add(4)
	w.answerWith(func(http.ResponseWriter, *http.Request) {
		all.Done()
		all.Wait()
	})
	for range 4 {
		walkNow(w)
	}
	w.Advance(0)
	equal(t, "acknowledged", each(w.Events(), func(e sandbox.Event) bool { return e.Acknowledged }), []bool{true, true, true, true})
}

func TestRealTimeRunsByItself(t *testing.T) {
	w := setup(t, sandbox.Config{RealTime: true, ReportDuration: 20 * time.Millisecond})
	came := make(chan struct{}, 1)
	w.answerWith(func(http.ResponseWriter, *http.Request) { came <- struct{}{} })
	old := must(w.AcreLens.AddReport(sandbox.Report{At: w.Now().Add(-40 * h), Lost: true}))
	equal(t, "the old report's time", w.report(old.ID).body.Get("generated_at").Time(), old.At)

	id := w.submit("/v1/analyze", anOrder).body.Get("report_id").Str
	select {
	case <-came:
	case <-time.After(time.Minute):
		t.Fatal("no webhook")
	}
	equal(t, "webhooks", each(w.advance(0), func(a arrival) string { return a.body.Get("report_id").Str }), []string{id})
	equal(t, "problems", each(w.Events(), func(e sandbox.Event) string { return e.Problem }), []string{"lost", ""})
}

func TestCloseAbandonsASilentReceiver(t *testing.T) {
	w := setup(t, sandbox.Config{})
	entered, returned := make(chan struct{}), make(chan struct{})
	w.answerWith(func(_ http.ResponseWriter, r *http.Request) {
		close(entered)
		<-r.Context().Done()
	})
	reportNow(w)
	go func() {
		w.Advance(week)
		close(returned)
	}()
	<-entered
	ok(t, w.Close())
	<-returned
	equal(t, "problem", w.Events()[0].Problem, "context canceled")
}

func TestCredentialsStayAndRealTimeIDsDoNot(t *testing.T) {
	a, b := setup(t, sandbox.Config{RealTime: true}), setup(t, sandbox.Config{RealTime: true})
	equal(t, "RapidEye's", a.Env()[1:3], b.Env()[1:3])
	equal(t, "AcreLens's", a.Env()[4:], b.Env()[4:])
	if must(a.AcreLens.AddReport(sandbox.Report{})).ID == must(b.AcreLens.AddReport(sandbox.Report{})).ID {
		t.Error("two runs in real time made the same id")
	}
	_, err := sandbox.Start(sandbox.Config{RapidEye: sandbox.Account{Secret: "whsec_!"}})
	refused(t, err, "rapideye secret")
	_, err = sandbox.Start(sandbox.Config{Listen: a.URL()[len("http://"):]})
	refused(t, err, "listen")
}
