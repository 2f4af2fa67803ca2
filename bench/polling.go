package main

import (
	"fmt"
	"slices"
	"time"

	"github.com/backstop/backstop"
	"github.com/backstop/backstop/client"
	"github.com/backstop/backstop/inbox"
	"github.com/backstop/backstop/poller"
	"github.com/backstop/backstop/sandbox"
	"github.com/backstop/backstop/webhook"
)

const (
	// noLimit is a rate that never holds a client back.
	noLimit = 1_000_000

	// longAgo is past both vendors' retry windows.
	longAgo = 72 * time.Hour
)

func (b *bench) startSandbox(rateLimit int) (fake *sandbox.Sandbox) {
	account := sandbox.Account{Secret: secret}
	unprofiled(func() {
		fake = must(sandbox.Start(sandbox.Config{RapidEye: account, AcreLens: account, RateLimit: rateLimit}))
	})
	b.closeLater(fake)
	return fake
}

// polling returns a Backstop whose poller has the whole of the rate limit.
func polling(box *inbox.Inbox, fake *sandbox.Sandbox, rate int) *backstop.Backstop {
	cfg := settings(nil)
	cfg.RapidEye.API = client.Config{BaseURL: fake.URL(), Key: fake.RapidEye.Key(), Rate: float64(rate), BackgroundShare: 1}
	cfg.AcreLens.API = cfg.RapidEye.API
	cfg.AcreLens.API.Key = fake.AcreLens.Key()
	return must(backstop.New(box, cfg))
}

func calls(fake *sandbox.Sandbox) (total int) {
	for _, stats := range []sandbox.Stats{fake.RapidEye.Stats(), fake.AcreLens.Stats()} {
		for _, count := range stats.Calls {
			total += count
		}
	}
	return total
}

// recoverLost has one pass recover n finished reports whose webhooks never
// came, and returns how many seconds into the pass each was answered.
func (b *bench) recoverLost(bs *backstop.Backstop, fake *sandbox.Sandbox, n int) (answered []float64) {
	then, keys := fake.Now().Add(-longAgo), make([]inbox.WatchKey, n)
	for i := range keys {
		keys[i] = webhook.ReportWatch(must(fake.AcreLens.AddReport(sandbox.Report{At: then, Lost: true})).ID)
	}
	must(bs.WatchSince(b.ctx, then, keys...))
	before := b.totals(bs.Inbox()).waiting
	b.timed(func() {
		start := time.Now()
		must(bs.Reconcile(b.ctx, poller.PassOptions{Progress: func(s poller.Summary) {
			for s.Vendor == webhook.AcreLens && len(answered) < s.Asked {
				answered = append(answered, time.Since(start).Seconds())
			}
		}}))
	})
	expect("reports asked about", len(answered), n)
	expect("reports recovered", b.totals(bs.Inbox()).waiting-before, n)
	return answered
}

func recovery(limit int) func(*bench) {
	const latency = 300 * time.Millisecond
	return func(b *bench) {
		n := b.size(6 * limit)
		ours := b.interleave(func() figures {
			fake := b.startSandbox(limit)
			check(fake.AcreLens.SetFaults(sandbox.Faults{Latency: latency}))
			answered := b.recoverLost(polling(b.openInbox(b.newDB()), fake, limit), fake, n)
			// The rate is taken after the first sixth, so that no opening burst flatters it.
			steady := answered[n/6:]
			rate := float64(len(steady)-1) / (steady[len(steady)-1] - steady[0])
			return figures{"share": 100 * rate / float64(limit), "429": float64(fake.AcreLens.Stats().RateLimited)}
		})[0]
		b.state(fmt.Sprintf("Share of the limit of %d/s, recovering %d reports at 300 ms a call", limit, n), "%", ours["share"], atLeast(95, "%"))
		b.state("Answers of 429, in the worst run", "", []float64{slices.Max(ours["429"])}, atMost(0, ""))
	}
}

func apiCalls(b *bench) {
	n := b.size(200)
	ours := b.interleave(func() figures {
		fake := b.startSandbox(sandbox.NoLimit)
		box := b.openInbox(b.newDB(), inbox.WithClock(fake.Now))
		bs := polling(box, fake, noLimit)
		receiver := "http://" + b.serve(bs) + "/webhooks/"
		check(fake.RapidEye.DeliverTo(receiver + webhook.RapidEye))
		check(fake.AcreLens.DeliverTo(receiver + webhook.AcreLens))
		for range n {
			walk := must(fake.RapidEye.AddWalk(sandbox.Walk{WorkspaceID: workspace(0), At: fake.Now().Add(time.Minute), ResultAfter: time.Hour}))
			report := must(fake.AcreLens.AddReport(sandbox.Report{}))
			must(bs.Watch(b.ctx, webhook.TaskWatch(walk.WorkspaceID, walk.TaskID), webhook.ReportWatch(report.ID)))
		}
		// A pass before the webhooks, between them, after them, and after the retry windows.
		for _, step := range []time.Duration{0, 30 * time.Minute, time.Hour, longAgo} {
			fake.Advance(step)
			// A sweep is made whether webhooks came or not, so it is left out.
			must(box.RemoveWatches(b.ctx, webhook.WorkspaceWatch(workspace(0))))
			must(bs.Reconcile(b.ctx, poller.PassOptions{}))
		}
		expect("events that came", b.totals(box).waiting, 3*n)
		needless := calls(fake)
		b.recoverLost(bs, fake, n)
		return figures{"needless": float64(needless), "each": float64(calls(fake)-needless) / float64(n)}
	})[0]
	b.state(fmt.Sprintf("API calls for %d reports and %[1]d inspections whose webhooks came, sweeps aside", n), "", ours["needless"], atMost(0, ""))
	b.state("API calls for each finished report recovered", "", ours["each"], atMost(1.05, ""))
}
