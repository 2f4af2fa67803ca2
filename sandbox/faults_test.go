package sandbox_test

import (
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/backstop/backstop/sandbox"
)

func TestWebhookFaults(t *testing.T) {
	const recording, result = "inspection.recording_completed", "inspection.completed"
	for name, c := range map[string]struct {
		faults sandbox.Faults
		types  []string
		times  []time.Duration
	}{
		"none":      {sandbox.Faults{}, []string{recording, result}, []time.Duration{0, h}},
		"drop":      {sandbox.Faults{Drop: 1}, nil, nil},
		"duplicate": {sandbox.Faults{Duplicate: 1}, []string{recording, recording, result, result}, []time.Duration{0, 0, h, h}},
		"delay":     {sandbox.Faults{Delay: 1, DelayBy: 7 * m}, []string{recording, result}, []time.Duration{7 * m, 67 * m}},
		"reorder":   {sandbox.Faults{Reorder: 1}, []string{result, recording}, []time.Duration{h, h}},
		// These two end after an hour, so each event comes with its next retry.
		"unreachable": {sandbox.Faults{Unreachable: 1}, []string{result, recording}, []time.Duration{61 * m, 156 * m}},
		"outage":      {sandbox.Faults{Outage: true}, []string{result, recording}, []time.Duration{61 * m, 156 * m}},
	} {
		w := setup(t, sandbox.Config{})
		ok(t, w.RapidEye.SetFaults(c.faults))
		must(w.RapidEye.AddWalk(sandbox.Walk{ResultAfter: h}))
		w.Advance(h)
		ok(t, w.RapidEye.SetFaults(sandbox.Faults{}))
		arrived := w.advance(week)
		equal(t, name, types(arrived), c.types)
		equal(t, name, times(arrived), c.times)
	}
}

func TestAHeldWebhookComesInTheEnd(t *testing.T) {
	w := setup(t, sandbox.Config{})
	ok(t, w.AcreLens.SetFaults(sandbox.Faults{Reorder: 1}))
	reportNow(w)
	equal(t, "times", times(w.advance(week)), []time.Duration{24 * h})
}

func TestTheSeedDecides(t *testing.T) {
	run := func(seed uint64, calls int) []sandbox.Event {
		w := setup(t, sandbox.Config{Seed: seed})
		ok(t, w.RapidEye.SetFaults(sandbox.Faults{Drop: 0.2, Duplicate: 0.2, Delay: 0.2, Reorder: 0.2, Unreachable: 0.2}))
		for range calls {
			w.listing("")
		}
		for range 100 {
			must(w.RapidEye.AddWalk(sandbox.Walk{ResultAfter: h}))
		}
		w.Advance(week)
		return w.Events()
	}
	events := run(1, 0)
	equal(t, "one seed, with other API traffic", run(1, 3), events)
	if slices.Equal(run(2, 0), events) {
		t.Error("two seeds gave one run")
	}
	if lost := len(slices.DeleteFunc(events, func(e sandbox.Event) bool { return e.Acknowledged })); lost < 25 || lost > 55 {
		t.Errorf("a fifth of 200 should be dropped, not %d", lost)
	}
}

func TestRequestFaults(t *testing.T) {
	for name, c := range map[string]struct {
		faults          sandbox.RequestFaults
		status, charges int
	}{
		"throttle":    {sandbox.RequestFaults{Throttle: 1}, 429, 0},
		"error":       {sandbox.RequestFaults{Error: 1}, 503, 0},
		"error after": {sandbox.RequestFaults{ErrorAfter: 1}, 500, 1},
		"cut":         {sandbox.RequestFaults{Cut: 1}, 202, 1},
	} {
		w := setup(t, sandbox.Config{})
		ok(t, w.AcreLens.SetFaults(sandbox.Faults{API: c.faults}))
		got := w.submit("/v1/analyze", anOrder, "Idempotency-Key", "k")
		equal(t, name+": status and charges", []int{got.status, w.AcreLens.Stats().Charges}, []int{c.status, c.charges})
		equal(t, name+": cut", got.err != nil, name == "cut")
		ok(t, w.AcreLens.SetFaults(sandbox.Faults{}))
		got = w.submit("/v1/analyze", anOrder, "Idempotency-Key", "k")
		equal(t, name+": repeated", []int{got.status, w.AcreLens.Stats().Charges}, []int{202, 1})

		walkNow(w)
		ok(t, w.RapidEye.SetFaults(sandbox.Faults{Media: c.faults}))
		got = w.fetch(http.MethodGet, w.listing("").body.Get("inspections.0.checklist.items.0.image_url").Str, "")
		if name == "cut" {
			equal(t, "a cut download", got.err != nil && len(got.raw) > 0, true)
		} else {
			equal(t, name+": download", got.status, c.status)
		}
	}
}

func TestOutageLatencyAndRenaming(t *testing.T) {
	w := setup(t, sandbox.Config{})
	walk := must(w.RapidEye.AddWalk(sandbox.Walk{}))
	ok(t, w.AcreLens.SetFaults(sandbox.Faults{Outage: true}))
	equal(t, "in an outage", w.report("rpt_1").verdict(), "Service Unavailable internal_error")

	ok(t, w.RapidEye.SetFaults(sandbox.Faults{Latency: 30 * time.Millisecond, Rename: map[string]string{"inspection_id": "id"}}))
	began := time.Now()
	record := w.listing("").body.Get("inspections.0")
	equal(t, "slow", time.Since(began) >= 30*time.Millisecond, true)
	equal(t, "new and old name", []string{record.Get("id").Str, record.Get("inspection_id").Str}, []string{walk.InspectionID, ""})
	refused(t, w.RapidEye.SetFaults(sandbox.Faults{Drop: 20}), "from 0 to 1")
}
